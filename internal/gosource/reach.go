package gosource

import (
	"go/ast"
	"strings"
)

// reach says what a function or its callees may do. It is found by names alone, so it errs toward more.
type reach uint8

const (
	acts    reach = 1 << iota // it may give a fact
	wires                     // it may build a controller
	builds                    // it builds a controller itself
	narrows                   // it tests a type itself
	called                    // its name is used
)

var (
	wiringNames = setOf("NewControllerManagedBy ControllerManagedBy TypedControllerManagedBy NewUnmanaged NewTyped NewImpl NewImplFull")
	cacheLimits = setOf("DefaultNamespaces ByObject MultiNamespacedCacheBuilder SelectorsByObject")
	actingNames = setOf(`SetControllerReference SetOwnerReference NewControllerRef OwnerReference OwnerReferences SetOwnerReferences
		AddFinalizer RemoveFinalizer Finalizers SetFinalizers DeletionTimestamp GetDeletionTimestamp CreateOrUpdate CreateOrPatch
		For Owns Watch Watches WatchesRawSource WatchesMetadata WithEventFilter Complete AddEventHandler AddEventHandlerWithResyncPeriod
		NewManager InClusterConfig MapperProvider BuilderWithOptions NewCache DisableFor ClientDisableCacheFor UncachedObjects SetGroupVersionKind SetKind
		WithOwnerReferences PolicyRule RoleRef Informer Lister GetInformer IndexField NewListWatchFromClient NewFilteredListWatchFromClient
		Eventf AnnotatedEventf LeaseLock LeasesResourceLock GetLogs Evict EvictV1 GetScale UpdateScale CreateToken ApplyStatus SubResource`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// survey sets the reach of each function.
func (in *interpreter) survey() {
	for _, f := range in.funcs {
		in.byName[f.Name.Name] = append(in.byName[f.Name.Name], f)
	}
	users := map[string][]*funcDecl{}
	for _, f := range in.funcs {
		ast.Inspect(f.Body, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.TypeAssertExpr:
				f.reach |= narrows
			case *ast.BasicLit:
				in.program.PatchesFinalizers = in.program.PatchesFinalizers || strings.Contains(n.Value, "/metadata/finalizers") || strings.Contains(n.Value, `"finalizers`)
			case *ast.KeyValueExpr:
				if baseName(n.Key) == "Reconciler" { // in the options of controller.New
					f.reach |= builds | wires | acts
				}
			case *ast.CallExpr:
				in.program.ElectsByDefault = in.program.ElectsByDefault || isElectionFlag(n)
				if baseName(n.Fun) == "Event" && len(n.Args) == 4 {
					f.reach |= acts
				}
				if selector, ok := n.Fun.(*ast.SelectorExpr); ok && verbs[selector.Sel.Name] != "" {
					if _, chained := selector.X.(*ast.CallExpr); len(n.Args) > 1 || chained && len(n.Args) > 0 { // Early typed clients took no context.
						f.reach |= acts
					}
				}
			case *ast.Ident:
				in.limitsCache = in.limitsCache || cacheLimits[n.Name]
				if wiringNames[n.Name] {
					f.reach |= builds | wires | acts
				} else if actingNames[n.Name] {
					f.reach |= acts
				}
				if list := users[n.Name]; in.byName[n.Name] != nil && (list == nil || list[len(list)-1] != f) {
					users[n.Name] = append(list, f)
				}
			}
			return true
		})
	}
	spread := map[string]reach{}
	var tell func(f *funcDecl)
	tell = func(f *funcDecl) {
		if news := f.reach & (acts | wires) &^ spread[f.Name.Name]; news != 0 {
			spread[f.Name.Name] |= news
			for _, user := range users[f.Name.Name] {
				user.reach |= news
				tell(user)
			}
		}
	}
	for _, f := range in.funcs {
		if tell(f); users[f.Name.Name] != nil {
			f.reach |= called
		}
	}
}

// follows reports whether a call can tell more than the function's signature does.
func (in *interpreter) follows(fn *closure, at env) bool {
	const short = 300 // bytes; such as a getter, or a function that adds to a list
	if fn.decl.reach&(acts|narrows) != 0 || fn.body.End()-fn.body.Pos() < short || in.trace.probing {
		return true
	}
	for _, e := range fieldTypes(fn.typ.Params) {
		if _, isFunc := e.(*ast.FuncType); isFunc {
			return true
		}
	}
	for _, e := range fieldTypes(fn.typ.Results) {
		t := in.resolve(e, at)
		for depth := 0; t.element() != nil && depth < 3; depth++ {
			t = t.elem
		}
		if kind := in.kindOfType(t); kind != nil && kind.ClusterScoped() || kind == nil && !t.basic() && !in.isInert(t) {
			return true
		}
	}
	return false
}
