// Package cli is `kubectl usc`. Each verb has a file, reads with the user's own rights, and asks the
// pure packages that the controllers ask.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/version"
)

// The exit codes besides 0.
const (
	// exitError means that the command couldn't do what it was asked.
	exitError = 1
	// exitBad means that it could, and the answer is bad: a rollback, a refusal, a failed check.
	exitBad     = 2
	exitTimeout = 3
)

type exitCode struct {
	error
	code int
}

func bad(format string, args ...any) error { return exitCode{fmt.Errorf(format, args...), exitBad} }

// app is what all verbs share. connect fills in config, client and namespace.
type app struct {
	genericiooptions.IOStreams
	flags       *genericclioptions.ConfigFlags
	out, errOut *printer

	format        format
	allNamespaces bool
	aliases       constraint.Aliases

	config    *rest.Config
	client    client.WithWatch
	namespace string

	// warned holds the warnings given, as each is given once.
	warned sync.Map
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true), out: newPrinter(streams.Out), errOut: newPrinter(streams.ErrOut)}
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	a.out.flush()
	if err == nil {
		return 0
	}
	prefix := red("error: ")
	for line := range strings.SplitSeq(strings.TrimSpace(a.describe(err)), "\n") {
		a.errOut.line(prefix, plain("%s", line))
		prefix = span{}
	}
	a.errOut.flush()
	if exit, ok := errors.AsType[exitCode](err); ok {
		return exit.code
	}
	return exitError
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-usc",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl usc"},
		Short:       "See and steer where services run, how their traffic is spread and how their versions go live",
		Long: "See and steer where services run, how their traffic is spread and how their versions go live.\n\n" +
			"If something is wrong, start with `kubectl usc explain -A`.",
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(usageError)
	a.addConnectionFlags(root)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("See", a.explainCommand(), a.statusCommand(), a.routeCommand(), a.historyCommand(), a.traceCommand(), a.dashboardCommand())
	group("Steer", append(a.steerCommands(), a.drainCommand(), a.undrainCommand())...)
	group("Set up", a.initCommand(), a.planCommand(), a.doctorCommand(), a.edgeCommand())
	return root
}

// verb finishes a command that takes from least to most arguments, and talks to the cluster.
func (a *app) verb(command *cobra.Command, least, most int, run func(ctx context.Context, args []string) error) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(command, fmt.Errorf("the usage is: %s", command.UseLine()))
		}
		if err := a.connect(); err != nil {
			return err
		}
		return run(command.Context(), args)
	}
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	return command
}

func usageError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, command.CommandPath())
}

// describe adds the next step to the errors that any verb can meet.
func (a *app) describe(err error) string {
	text := err.Error()
	unreachable, _ := errors.AsType[*net.OpError](err)
	switch {
	case unreachable != nil && a.config != nil:
		return fmt.Sprintf("can't reach the cluster at %s: %v\nSee which one kubectl uses: kubectl config current-context", a.config.Host, unreachable.Err)
	case errors.Is(err, context.Canceled):
		return "interrupted"
	case apierrors.IsUnauthorized(err):
		return "the cluster doesn't accept your credentials; log in again"
	case notServed(err):
		return "this cluster doesn't serve USC's API\nCheck the installation: " + a.pasteable("kubectl usc doctor")
	case apierrors.IsForbidden(err) && strings.Contains(text, " cannot "):
		return text + "\nSee which rights you lack: " + a.kubectl("usc", "doctor")
	case strings.Contains(text, "failed calling webhook"):
		return text + "\nCheck the installation: " + a.pasteable("kubectl usc doctor")
	}
	return text
}
