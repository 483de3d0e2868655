package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/preview"
)

const (
	// recheck covers what the user may read but not watch, and a watch that is being opened again.
	recheck = 2 * time.Second
	// leastPause gathers a burst of changes.
	leastPause = 50 * time.Millisecond
)

// source is objects whose changes are worth another look.
type source struct {
	kind    schema.GroupVersionKind
	options []client.ListOption
}

func byName(kind schema.GroupVersionKind, namespace, name string) source {
	return source{kind, []client.ListOption{client.InNamespace(namespace), client.MatchingFields{"metadata.name": name}}}
}

// repeat runs look, and again after each change until it is done. Only its first failure to read is
// final, so that a restart of the API server doesn't fail a pipeline.
func (a *app) repeat(ctx context.Context, sources []source, look func(context.Context) (done bool, err error)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changed := make(chan struct{}, 1)
	for first := true; ; first = false {
		began := time.Now()
		done, err := look(ctx)
		a.out.flush()
		switch {
		case done || err != nil && (first || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)):
			return err
		case err != nil && ctx.Err() == nil:
			a.warn("%s; trying again", a.describe(err))
		case first:
			for _, s := range sources {
				go a.signalChanges(ctx, s, changed)
			}
		}
		// A large context is read less often, so that watching it doesn't load the API server.
		sleep(ctx, max(leastPause, 3*time.Since(began)), nil)
		if sleep(ctx, recheck, changed); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, span time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(span):
	}
}

// signalChanges begins with an event for each object, so nothing since the last look is missed.
func (a *app) signalChanges(ctx context.Context, s source, changed chan<- struct{}) {
	for ; ctx.Err() == nil; sleep(ctx, recheck, nil) {
		events, err := a.client.Watch(ctx, metadataOf(s.kind), s.options...)
		if apierrors.IsForbidden(err) {
			return
		} else if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				break
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		events.Stop()
	}
}

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) add(command *cobra.Command, until string) {
	command.Flags().BoolVar(&w.wait, "wait", false, "Wait until "+until+". Exit with 2 if that fails, and 3 at the timeout")
	command.Flags().DurationVar(&w.timeout, "timeout", 0, "How long --wait waits, such as 10m; 0 is without end")
	command.Args = func(*cobra.Command, []string) error {
		if w.timeout < 0 || w.timeout > 0 && !w.wait {
			return usageError(command, errors.New("--timeout needs --wait, and can't be negative"))
		}
		return nil
	}
}

// await prints each new state of progress, until it is done or has failed.
func (a *app) await(ctx context.Context, w waitFlags, sources []source, look func(context.Context) (preview.Progress, error)) error {
	if w.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	to, last := a.out, "nothing was read"
	if a.format != "" {
		to = a.errOut
	}
	err := a.repeat(ctx, sources, func(ctx context.Context) (bool, error) {
		progress, err := look(ctx)
		switch {
		case err != nil:
			return false, err
		case progress.Failed:
			return true, bad("%s", progress.Message)
		case progress.Done:
			to.line(green("✓ "), plain("%s", progress.Message))
		case progress.Message != last:
			to.line(dim("%s ", time.Now().Format(time.TimeOnly)), plain("%s", progress.Message))
		}
		last = progress.Message
		to.flush()
		return progress.Done, nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return exitCode{fmt.Errorf("still waiting after %s: %s", w.timeout, last), exitTimeout}
	}
	return err
}
