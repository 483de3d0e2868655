package cli

import (
	"context"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/internal/dashboard/access"
)

func (a *app) dashboardCommand() *cobra.Command {
	var port uint16
	var open bool
	command := &cobra.Command{
		Use:               "dashboard [CONTEXT | KIND/NAME | TRACE-ID]",
		Short:             "Serve the dashboard to a browser on this machine, with your rights",
		Example:           "  kubectl usc dashboard pay --open",
		ValidArgsFunction: a.completeTarget(ofContexts...),
	}
	command.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1; 0 takes a free one")
	command.Flags().BoolVar(&open, "open", false, "Open it in the default browser")
	return a.verb(command, 0, 2, func(ctx context.Context, args []string) error {
		id, name, err := a.traced(ctx, args)
		if err != nil {
			return err
		}
		dashboard, err := access.NewClient(a.config)
		if err != nil {
			return err
		}
		proxy, err := dashboard.Listen(ctx, int(port))
		if err != nil {
			return err
		}
		address := proxy.URL()
		if name != "" {
			address = proxy.ContextURL(a.namespace, name)
		} else if id != "" {
			address = proxy.TraceURL(id)
		}
		a.out.line(cyan("%s", address))
		a.out.flush()
		a.errOut.line(dim("Whoever on this machine has that address sees what you may see. Ctrl-C closes it."))
		a.errOut.flush()
		if open {
			a.browse(address)
		}
		return proxy.Serve(ctx)
	})
}

func (a *app) browse(address string) {
	opener := "xdg-open"
	switch runtime.GOOS {
	case "darwin":
		opener = "open"
	case "windows":
		opener = "explorer"
	}
	if err := exec.Command(opener, address).Start(); err != nil {
		a.warn("no browser was opened: %v", err)
	}
}
