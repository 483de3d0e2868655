package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/explain"
)

// dryRun is the value of --dry-run. Only the server's is offered, as the verbs read from it anyway.
type dryRun bool

func (d *dryRun) Type() string { return "server|none" }

func (d *dryRun) String() string {
	if *d {
		return "server"
	}
	return "none"
}

func (d *dryRun) Set(value string) error {
	if value != "server" && value != "none" {
		return errors.New("give server or none")
	}
	*d = value == "server"
	return nil
}

func (d *dryRun) add(command *cobra.Command) {
	command.Flags().VarPF(d, "dry-run", "", "Have the server check the change, and store nothing").NoOptDefVal = "server"
	_ = command.RegisterFlagCompletionFunc("dry-run", cobra.FixedCompletions([]string{"server", "none"}, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

// patch applies operations whose tests say what they were worked out from.
func (a *app) patch(ctx context.Context, object client.Object, dry dryRun, operations ...explain.Operation) error {
	options := []client.PatchOption{client.FieldOwner("kubectl-usc")}
	if dry {
		options = append(options, client.DryRunAll)
	}
	body, _ := json.Marshal(append([]explain.Operation{explain.Op("test", "/metadata/uid", object.GetUID())}, operations...)) // Operations always encode.
	err := a.client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, body), options...)
	// The API server says no more than this of a test that fails.
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "the server rejected our request") {
		return fmt.Errorf("%s changed while this command ran, so nothing was done; look again, and repeat it", object.GetName())
	}
	return err
}

// printDone prints a line as kubectl's own verbs do.
func (a *app) printDone(resource, name, did string, dry dryRun) {
	if dry {
		did += " (server dry run)"
	}
	a.out.line(plain("%s.usc.io/%s %s", resource, name, did))
}
