package apply

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-owners/kubectl-owners/internal/cluster"
)

var (
	errUnknown = errors.New("it may be stored")
	errNotSent = errors.New("it was not sent, because the server has stopped answering")
)

// request sends with the deadline and the retries of a read.
func (w *Writer) request(ctx context.Context, send func(context.Context) error) error {
	late := &cluster.DeadlineError{After: w.deadline}
	ctx, cancel := context.WithTimeoutCause(ctx, w.deadline, late)
	defer cancel()
	err := cluster.Retry(ctx, func() (bool, error) {
		err := send(ctx)
		return cluster.MayPass(err), err
	})
	if errors.Is(err, late) {
		w.silent.Store(true)
	}
	return err
}

// write is one change. Sending it twice must do no more than sending it once.
type write struct {
	// check, if set, comes before each attempt.
	check, send func(context.Context) error
	// isStored reads whether the cluster is as the write would leave it.
	isStored func(context.Context) (bool, error)
}

// write returns nil if the change is stored, and errUnknown if that could not be found out.
func (w *Writer) write(ctx context.Context, s *Step, change write) error {
	var failed, underWay bool
	err := w.request(ctx, func(ctx context.Context) error {
		if change.check != nil {
			if err := change.check(ctx); err != nil {
				return err
			}
		}
		err := change.send(ctx)
		failed, underWay = failed || cluster.MayPass(err), underWay || mayBeUnderWay(err)
		return err
	})
	if w.DryRun {
		return err
	}
	if err != nil && (failed || underWay) { // A proxy can fail after the server has stored the change.
		stored, readErr := change.isStored(ctx)
		switch {
		case readErr == nil && stored:
			err = nil
		case readErr != nil:
			err = fmt.Errorf("%w: %s, and it could not be read again", errUnknown, err.Error())
		case underWay:
			err = fmt.Errorf("%w later: %s", errUnknown, err.Error())
		}
	}
	s.wrote = s.wrote || err == nil || errors.Is(err, errUnknown)
	return err
}

// mayBeUnderWay reports whether a request failed without the server's own refusal, so that it may yet be stored.
func mayBeUnderWay(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code == http.StatusBadGateway || status.ErrStatus.Code == http.StatusGatewayTimeout ||
			apierrors.IsServerTimeout(err) || strings.Contains(err.Error(), "etcdserver: request timed out")
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	return err != nil && (!isNetwork || op.Op != "dial")
}
