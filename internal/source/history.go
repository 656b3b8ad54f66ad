package source

import "context"

// ReplayFunc returns the changes that the API server still remembers.
type ReplayFunc func(context.Context, Replay) (History, error)

// Replay asks for the past of the objects of one name. With no name, it asks only for the oldest change of the type
// in the namespace, which shows how far back the server remembers.
type Replay struct {
	Key
	// Until is the resourceVersion of the object as it is now. Without it, the end is known only after a second.
	Until uint64
}

// History is the answer to a [Replay]. An empty one proves nothing.
type History struct {
	// Changes are in their order, and their objects were read in full. The time of each is the latest that
	// the object shows, so that of a deletion is as a rule too early.
	Changes []Change
	// From is the resourceVersion after which the server has every change of the type.
	From uint64
	// Cut is whether there were more changes than these.
	Cut bool
}

// Endpoint is a port of a Pod that is marked as serving metrics.
type Endpoint struct {
	Namespace, Pod string
	Port           int
	TLS            bool
}

// MetricsFunc returns the lines of an endpoint's metrics that are about its controllers, in Prometheus' text format.
type MetricsFunc func(context.Context, Endpoint) (string, error)
