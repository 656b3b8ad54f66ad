package action

import "context"

// Registry has the actions of a report by their commands. It keeps them out of the public API.
type Registry map[string]*Action

type registryKey struct{}

// Collect returns a context under which a diagnosis fills the registry.
func Collect(ctx context.Context) (context.Context, Registry) {
	r := Registry{}
	return context.WithValue(ctx, registryKey{}, r), r
}

// RegistryOf returns that of a context, or nil.
func RegistryOf(ctx context.Context) Registry {
	r, _ := ctx.Value(registryKey{}).(Registry)
	return r
}
