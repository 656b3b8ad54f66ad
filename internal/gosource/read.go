package gosource

import (
	"go/ast"
	"go/token"
	"hash/maphash"
	"io/fs"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// Hints help to name the kinds that the source uses.
type Hints struct {
	CRDs []kinds.Type
	// Resources are those that the project's roles name.
	Resources []schema.GroupResource
	// ModuleCache is Go's, or nil.
	ModuleCache fs.FS
}

// interpreter holds the state of one reading.
type interpreter struct {
	*tree
	hints      Hints
	types      map[typeKey]*goType
	containers map[*goType]*goType
	byName     map[string][]*funcDecl
	stand      map[*goType]*value // the value that stands for a type of which none was seen
	kinds      map[typeKey]*Kind
	foreign    map[*Kind]string // the import path of each kind of another module
	names      map[*ast.BlockStmt]map[string]bool
	matched    map[match]bool
	seed       maphash.Seed

	trace     *trace
	frame     *frame
	changes   []change
	statement ast.Expr
	steps     int
	facts     int // counts them, with repeats
	serial    int
	rounds    int // of the loops that are running
	nesting   int
	guesses   int
	// main is the folder of the main function that runs, or that has set up the controller that runs.
	main string
	// command is where the main function or the subcommand that runs is declared, or zero.
	command token.Pos
	// serving has the commands that start a manager or an informer, and inCluster those that use their Pod's account.
	serving, inCluster map[token.Pos]bool
	// limitsCache is whether any manager may have a cache for only some namespaces or objects.
	limitsCache bool
	// conditional is whether the code that runs may be skipped, for another reason than an error.
	conditional bool
	// failing is whether the code that runs handles an error.
	failing bool
	guard   bool // whether a test of an object's scope was passed on the way here

	wirings []*wiring
	// strayWatch is whether a watch was added to a controller that was not followed.
	strayWatch  bool
	attachments []attachment
	uncached    map[*Kind]bool // under nil, whether it is not known what is cached
	seenCalls   map[Call]bool
	// mu guards the use of the interpreter by a Watch's Passes.
	mu sync.Mutex
}

// trace is one run, from one or more entry points.
type trace struct {
	controller *Controller
	live       bool
	// probing marks a run that asks a predicate. It gives no facts.
	probing  bool
	calls    map[callKey]outcome
	contexts map[*ast.BlockStmt]int
	entered  map[*ast.BlockStmt]int // the least depth of each function; when probing, of each that returns a bool
	// unsaved and lost index Program.Finalizers: removals since the last update, and those that a return left so.
	unsaved []int
	lost    map[int]Position
	// early indexes the additions before which nothing looked at the deletionTimestamp.
	early []int
}

// Read interprets the Go files of a project.
func Read(p *project.Project, hints Hints) *Program {
	in := &interpreter{
		tree: load(p), hints: hints, seed: maphash.MakeSeed(), frame: &frame{},
		types: map[typeKey]*goType{}, containers: map[*goType]*goType{}, byName: map[string][]*funcDecl{}, stand: map[*goType]*value{},
		kinds: map[typeKey]*Kind{}, foreign: map[*Kind]string{}, names: map[*ast.BlockStmt]map[string]bool{},
		matched: map[match]bool{}, uncached: map[*Kind]bool{}, seenCalls: map[Call]bool{}, serving: map[token.Pos]bool{}, inCluster: map[token.Pos]bool{},
	}
	in.survey()
	in.run(&trace{}, in.declareKinds)
	in.runRest(true, func(f *funcDecl) bool { return f.Name.Name == "init" && f.receiver == "" })
	for _, pkg := range in.packages {
		if pkg.funcs["main"] != nil {
			in.runMain(pkg)
		}
	}
	in.runRest(true, func(f *funcDecl) bool { return f.reach&(wires|called) == wires })
	in.runRest(true, func(f *funcDecl) bool { return f.reach&builds != 0 })
	in.traceControllers()
	in.runRest(false, func(f *funcDecl) bool { return f.reach&(acts|called) == acts })
	in.runRest(false, func(f *funcDecl) bool { return f.reach&acts != 0 })
	in.traceControllers()
	in.run(&trace{probing: true}, in.finish)
	return in.program
}

func (in *interpreter) runMain(pkg *goPackage) {
	in.main, in.command = pkg.dir, pkg.funcs["main"].Pos()
	in.runRest(true, func(f *funcDecl) bool { return f == pkg.funcs["main"] })
	in.main, in.command = "", token.NoPos
}

// dropTools forgets what the programs and the subcommands send that start no controller. They run as a person, or
// under an account of their own. If nothing starts one, those that use their Pod's account are kept, as guesses.
func (in *interpreter) dropTools() {
	p := in.program
	isTool := func(command token.Pos) bool {
		return command != token.NoPos && !in.serving[command] && (len(in.serving) > 0 || !in.inCluster[command])
	}
	p.Calls = slices.DeleteFunc(p.Calls, func(c Call) bool { return isTool(c.command) })
	p.Gaps = slices.DeleteFunc(p.Gaps, func(gap Gap) bool { return isTool(gap.command) })
	for i := range p.Calls {
		p.Calls[i].Guessed = p.Calls[i].Guessed || len(in.serving) == 0
	}
}

func (in *interpreter) run(t *trace, body func()) *trace {
	if t.calls == nil {
		t.calls, t.contexts, t.entered, t.lost = map[callKey]outcome{}, map[*ast.BlockStmt]int{}, map[*ast.BlockStmt]int{}, map[int]Position{}
	}
	in.trace, in.steps, in.changes, in.guard, in.conditional = t, 0, nil, false, false
	body()
	return t
}

// runRest starts from each wanted function that no call has reached.
func (in *interpreter) runRest(live bool, wanted func(*funcDecl) bool) {
	t := &trace{live: live}
	for _, f := range in.funcs {
		if f.entered || !wanted(f) {
			continue
		}
		in.run(t, func() {
			var receiver *value
			if f.receiver != "" {
				receiver = instance(in.namedType("./"+f.file.pkg.dir, f.receiver))
			}
			t.unsaved = nil
			in.invoke(f.bound(receiver).fn, nil)
		})
	}
}

func (in *interpreter) finish() {
	p := in.program
	p.CachesEverywhere = p.CachesEverywhere && !in.limitsCache
	in.dropTools()
	in.finishReferences()
	for i, call := range p.Calls {
		p.Calls[i].Cached = call.Cached && !in.uncached[call.Kind]
		p.Calls[i].MayBypassCache = p.Calls[i].Cached && in.uncached[nil]
	}
	in.finishKinds()
	in.finishGaps()
	slices.SortStableFunc(p.Controllers, func(a, b *Controller) int { return a.Compare(b.Position) })
}

// finishGaps adds the places at which no kind was found.
func (in *interpreter) finishGaps() {
	p, resolved := in.program, map[Position]bool{}
	for _, call := range p.Calls {
		resolved[call.Position] = resolved[call.Position] || call.Kind != nil
	}
	for _, r := range p.References {
		resolved[r.Position] = resolved[r.Position] || r.Owner != nil
	}
	for _, call := range p.Calls {
		if call.Live && call.Own != No && !resolved[call.Position] {
			p.Gaps = append(p.Gaps, Gap{Position: call.Position, Reason: "the kind of a request is not known", Verb: call.Verb})
		}
	}
	for _, r := range p.References {
		switch isSet := r.Helper != "" || r.Attached; { // Another may be only a pattern to look for.
		case !r.Live || !isSet:
		case !resolved[r.Position]:
			p.Gaps = append(p.Gaps, Gap{Position: r.Position, Reason: "the kind of an owner is not known"})
		case r.Dependent == nil && r.Controller != nil && !r.Guarded && !r.HasNamespace && r.Owner != nil && !r.Owner.ClusterScoped():
			p.Gaps = append(p.Gaps, Gap{Position: r.Position, Reason: "the kind of a dependent is not known"})
		}
	}
	p.Calls = slices.DeleteFunc(p.Calls, func(c Call) bool { return c.Kind == nil })
	slices.SortStableFunc(p.Gaps, func(a, b Gap) int { return a.Compare(b.Position) })
	p.Gaps = slices.CompactFunc(p.Gaps, func(a, b Gap) bool { return a.Position == b.Position })
}

func (in *interpreter) site(pos token.Pos) Site {
	in.facts++
	return Site{in.position(pos), in.trace.controller, in.main, in.trace.live, in.guesses > 0}
}

func (in *interpreter) gap(pos token.Pos, reason string) {
	if in.trace.live {
		in.program.Gaps = append(in.program.Gaps, Gap{Position: in.position(pos), Reason: reason, command: in.command})
	}
}

// guessing marks the facts that are found until the returned function is called.
func (in *interpreter) guessing() func() {
	in.guesses++
	return func() { in.guesses-- }
}
