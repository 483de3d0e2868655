package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/preview"
	"github.com/usc-scheduler/usc/internal/units"
)

func (a *app) routeCommand() *cobra.Command {
	var key string
	var headers, cookies []string
	command := &cobra.Command{
		Use:   "route CONTEXT [--key KEY]",
		Short: "Show the unit and version that a user gets",
		Example: `  kubectl usc route pay --key 1234567
  kubectl usc route pay --key 1234567 --header x-tester=qa`,
		ValidArgsFunction: a.completeTarget(ofContexts...),
	}
	a.addOutput(command)
	command.Flags().StringVar(&key, "key", "", "The user's key, sent wherever the UnitMap and the release read one; omitted, the call has none")
	command.Flags().StringArrayVarP(&headers, "header", "H", nil, "Another header of the call, as NAME=VALUE or 'NAME: VALUE'")
	command.Flags().StringArrayVar(&cookies, "cookie", nil, "Another cookie of the call, as NAME=VALUE")
	return a.verb(command, 1, 2, func(ctx context.Context, args []string) error {
		others := map[v1alpha1.Source]string{}
		for i, pair := range append(headers, cookies...) {
			name, value, found := strings.Cut(pair, "=")
			if header, rest, asInCurl := strings.Cut(pair, ":"); asInCurl && i < len(headers) && len(header) < len(name) {
				name, value, found = header, strings.TrimSpace(rest), true
			}
			switch {
			case !found || name == "":
				return usageError(command, fmt.Errorf("%q is not NAME=VALUE", pair))
			case i < len(headers):
				others[v1alpha1.Source{Header: name}] = value
			default:
				others[v1alpha1.Source{Cookie: name}] = strings.Trim(value, `"`)
			}
		}
		s, err := a.subjectOf(ctx, args)
		if err != nil {
			return err
		}
		service, err := a.service(ctx, s.context)
		if err != nil {
			return err
		}
		answer := service.Route(key, others)
		return show(a, answer, func() { a.printAnswer(answer) })
	})
}

// service reads what a context's routes depend on. An answer without any of it would be a guess.
func (a *app) service(ctx context.Context, name string) (s preview.Service, err error) {
	s.Now = time.Now()
	err = together(
		func() error { return a.readRouted(ctx, name, &s) },
		func() (err error) { s.Pods, err = a.pods(ctx, a.namespace, name); return err },
		func() (err error) { s.Releases, err = a.releases(ctx, a.namespace, name); return err },
	)
	return s, err
}

func (a *app) readRouted(ctx context.Context, name string, s *preview.Service) (err error) {
	if s.Context, err = a.context(ctx, name); err != nil {
		return err
	}
	switch {
	case s.Context.Spec.Traffic == nil:
		return fmt.Errorf("SchedulingContext %q has no spec.traffic, so USC doesn't route its calls", name)
	case s.Context.Status.Traffic == nil:
		return fmt.Errorf("SchedulingContext %q has no routes yet\nSee why: %s", name, a.kubectl("usc", "explain", name))
	}
	return together(
		func() error {
			var service corev1.Service
			err := a.get(ctx, s.Context.ServiceName(), &service)
			s.Selector = service.Spec.Selector
			return err
		},
		func() (err error) {
			if s.Context.UnitMapName() == "" || s.Context.Status.Traffic.UnitRevision == 0 {
				return nil
			}
			var m v1alpha1.UnitMap
			if err = a.get(ctx, s.Context.UnitMapName(), &m); err == nil {
				s.Units, err = units.InForce(&m)
			}
			return err
		},
	)
}

func (a *app) printAnswer(answer preview.Answer) {
	rows := []row{heading("SHARE", "UNIT", "VERSION", "SIDE", "PODS")}
	for _, d := range answer.Destinations {
		unit, side := d.Unit, plain("stable")
		if unit == "" {
			unit = "-"
		}
		if d.Release != "" {
			side = cyan("candidate")
		}
		rows = append(rows, row{plain("%s", v1alpha1.FormatPermille(d.Permille)), bold("%s", unit), bold("%s", d.Version), side, plain("%s", explain.Count(d.Pods, "pod"))})
	}
	if answer.Failing > 0 {
		rows = append(rows, row{red("%s", v1alpha1.FormatPermille(answer.Failing)), red("fail, as there is no ready pod for them")})
	}
	a.out.table(rows)
	a.out.line()
	for _, why := range answer.Why {
		a.out.line(plain("%s.", why))
	}
	if answer.WritesRefused {
		a.out.line(yellow("The user is changing unit, so all calls but GET and HEAD are refused for now."))
	}
	if answer.Doubt != "" {
		a.out.line(yellow("%s.", answer.Doubt))
	}
}
