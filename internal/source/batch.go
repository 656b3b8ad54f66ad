package source

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

const (
	// Concurrency is how many requests are in flight at once. It stays under the 100 streams that an
	// API server allows on one connection.
	Concurrency = 96
	// listAbove is the number of objects above which one list is lighter on a server than a GET for each.
	listAbove = 8 * Concurrency
)

// Each calls do for every item, Concurrency at a time, and returns the results in order.
func Each[In, Out any](items []In, do func(In) Out) []Out {
	results := make([]Out, len(items))
	var group errgroup.Group
	group.SetLimit(Concurrency)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
	return results
}

// Got is the result of a Get.
type Got struct {
	Object *object.Object
	Err    error
}

// GetAll returns the keys' objects in order. Many of one type are read with one new list. get is
// asked for the rest, and for those too if the list fails.
func GetAll(ctx context.Context, src Source, keys []Key, depth object.Depth, get func(context.Context, Key, object.Depth) (*object.Object, error)) []Got {
	batches := map[Key][]Key{}
	for _, key := range keys {
		batch := Key{Type: key.Type}
		if depth != object.Metadata { // Only metadata is light enough to list in every namespace.
			batch.Namespace = key.Namespace
		}
		if key.Version == "" {
			batches[batch] = append(batches[batch], key)
		}
	}
	listed := map[Key]Got{}
	for _, batch := range batches {
		if len(batch) > listAbove && src.Info().Live {
			getByListing(ctx, src, batch, depth, listed)
		}
	}
	return Each(keys, func(key Key) Got {
		got, ok := listed[key]
		if !ok {
			got.Object, got.Err = get(ctx, key, depth)
		}
		return got
	})
}

// getByListing answers for keys of one type, unless they cannot be listed.
func getByListing(ctx context.Context, src Source, keys []Key, depth object.Depth, answers map[Key]Got) {
	s := Selection{Type: keys[0].Type, Namespace: keys[0].Namespace, Depth: depth}
	for _, key := range keys {
		if key.Namespace != s.Namespace {
			s.Namespace = ""
		}
	}
	listing, err := src.List(ctx, s)
	if err != nil || !listing.Whole {
		return
	}
	for _, key := range keys {
		answers[key] = Got{Err: ErrAbsent}
	}
	if !s.Type.Namespaced { // A server that tenants share may leave those of the others out of such a list. A get tells.
		defer maps.DeleteFunc(answers, func(key Key, got Got) bool { return key.Type == s.Type && got.Err != nil })
	}
	for _, o := range listing.Objects {
		if _, wanted := answers[KeyOf(o)]; wanted {
			answers[KeyOf(o)] = Got{Object: o}
		}
	}
}
