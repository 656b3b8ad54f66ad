package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
)

// costLimit bounds one evaluation. It is the API server's own limit for one expression.
const costLimit = 1_000_000

// test is a compiled expression over objects, which it takes in the order of its variables.
type test func(objects ...*unstructured.Unstructured) (bool, error)

func compile(expression string, variables ...string) (test, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at character %d", first.Message, first.Location.Column()+1)
	}
	if out := ast.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives %s, not true or false", out)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	return func(objects ...*unstructured.Unstructured) (bool, error) {
		bindings := make(map[string]any, len(variables))
		for i, name := range variables {
			bindings[name] = objects[i].Object
		}
		out, _, err := program.Eval(bindings)
		if err != nil {
			return false, fmt.Errorf("the expression failed: %w", err)
		}
		truth, ok := out.Value().(bool)
		if !ok {
			return false, errors.New("the expression gave neither true nor false")
		}
		return truth, nil
	}, err
}

func predicate(expression string) (func(diagnose.Event) (bool, error), error) {
	when, err := compile(expression, "object")
	return func(e diagnose.Event) (bool, error) { return when(e.Object) }, err
}

type mapper = func(context.Context, *unstructured.Unstructured, []*unstructured.Unstructured) ([]types.NamespacedName, error)

func mapFunction(expression string) (mapper, error) {
	maps, err := compile(expression, "object", "target")
	return func(_ context.Context, object *unstructured.Unstructured, targets []*unstructured.Unstructured) (keys []types.NamespacedName, failure error) {
		for _, target := range targets {
			if picked, err := maps(object, target); err != nil {
				failure = cmp.Or(failure, fmt.Errorf("for %s/%s, %w", target.GetKind(), target.GetName(), err))
			} else if picked {
				keys = append(keys, types.NamespacedName{Namespace: target.GetNamespace(), Name: target.GetName()})
			}
		}
		return keys, failure
	}, err
}
