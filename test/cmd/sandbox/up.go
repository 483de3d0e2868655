package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/usc-scheduler/usc/test/sandbox"
)

const readyLine = "The sandbox is ready."

func upCommand(dir *string) *cobra.Command {
	options := sandbox.Options{Progress: os.Stdout}
	var foreground bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a sandbox in the background",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Dir = *dir
			if foreground {
				return serve(cmd.Context(), options)
			}
			if cluster, err := sandbox.Attach(*dir); err == nil {
				fmt.Println("A sandbox is already running, with the programs and values that it started with.")
				printUsage(cluster)
				return nil
			}
			return detach(cmd.Context(), *dir)
		},
	}
	cmd.Flags().BoolVar(&foreground, "foreground", false, "stay in the foreground until Ctrl-C")
	cmd.Flags().StringArrayVar(&options.Set, "set", nil, "a value of the chart, as for helm --set")
	cmd.Flags().BoolVar(&options.NoUSC, "no-usc", false, "don't install the chart")
	cmd.Flags().BoolVar(&options.Bare, "bare", false, "for scheduler benchmarks: no node simulation, istiod or controller manager")
	return cmd
}

func serve(ctx context.Context, options sandbox.Options) error {
	signal.Ignore(syscall.SIGPIPE) // Whoever started a background sandbox stops reading its output.
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Println(readyLine)
	<-ctx.Done()
	return nil
}

// detach runs this same command in the foreground of a new session, and relays its output until it is ready.
func detach(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(self, append(os.Args[1:], "--foreground")...)
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	child.Stderr = child.Stdout
	if err := child.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGTERM) })()

	for lines := bufio.NewScanner(output); lines.Scan(); {
		fmt.Println(lines.Text())
		if lines.Text() == readyLine {
			cluster, err := sandbox.Attach(dir)
			if err == nil {
				printUsage(cluster)
			}
			return err
		}
	}
	return errors.Join(errors.New("the sandbox didn't start"), child.Wait())
}

func printUsage(cluster *sandbox.Cluster) {
	fmt.Printf("\n  export KUBECONFIG=%q PATH=\"%s:$PATH\"\n\n", cluster.Kubeconfig, cluster.Bin(""))
	fmt.Printf("Logs: %s/logs\nHTTP proxy to pods and Services: http://%s\n", cluster.Dir, cluster.Proxy)
}

func downCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the sandbox",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch err := sandbox.Stop(cmd.Context(), *dir); {
			case errors.Is(err, sandbox.ErrNotRunning):
				fmt.Println("No sandbox is running.")
			case err != nil:
				return err
			default:
				fmt.Println("The sandbox has stopped.")
			}
			return nil
		},
	}
}
