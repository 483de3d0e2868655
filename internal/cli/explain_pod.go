package cli

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
)

func (a *app) explainPod(ctx context.Context, t target) error {
	var (
		pod   corev1.Pod
		f     explain.Facts
		nodes map[string]map[string]string
	)
	if err := a.get(ctx, t.name, &pod); err != nil {
		return err
	}
	name := pod.Labels[v1alpha1.LabelContext]
	if name == "" {
		return a.notJoined(t)
	}
	if err := together(
		func() (err error) { f, err = a.facts(ctx, name); return err },
		func() (err error) {
			if pod.Spec.NodeName == "" {
				nodes, err = a.nodeLabels(ctx)
				return err
			}
			node, err := optional[corev1.Node](ctx, a, "node", pod.Spec.NodeName)
			if node != nil {
				nodes = map[string]map[string]string{node.Name: node.Labels}
			}
			return err
		},
	); err != nil {
		return err
	}
	if nodes != nil {
		a.doubtAliases(f)
	}
	answer := f.Pod(&pod, nodes)
	answer.Findings = a.aimed(answer.Findings)
	return show(a, answer, func() { a.printPod(answer, len(nodes)) })
}

func (a *app) printPod(p explain.Placement, nodes int) {
	a.out.line(bold("Pod %s/%s %s", p.Namespace, p.Pod, p.Summary))
	a.out.indented("    ", func() {
		rows := []row{{dim("Context"), plain("%s", p.Context)}}
		for _, fact := range p.Facts {
			rows = append(rows, row{dim("%s", fact.Name), plain("%s", fact.Value)})
		}
		a.out.table(rows)
	})
	if len(p.Checks) > 0 {
		a.out.line()
		a.printChecks(p.Checks, nodes)
	}
	if len(p.Findings) > 0 {
		a.out.line()
		a.printFindings(p.Findings, span{})
	}
}

func (a *app) printChecks(checks []explain.Check, nodes int) {
	rows := []row{heading("", "CONSTRAINT", "ON", "FROM", "RESULT")}
	for _, check := range checks {
		sign, on := dim("?"), "node"
		if check.Holds != nil {
			sign = mark(*check.Holds)
		}
		if check.OnPod {
			on = "pod"
		}
		if check.Preference > 0 {
			if on = "node, preferred at " + strconv.Itoa(int(check.Preference)); sign == fails {
				sign = dim("-")
			}
		}
		result := check.Result
		if check.NodesLeft != nil {
			result = fmt.Sprintf("%d of %d nodes left; %s", *check.NodesLeft, nodes, result)
		}
		rows = append(rows, row{sign, plain("%s", check.Constraint), plain("%s", on), dim("%s", check.Source), plain("%s", result)})
	}
	a.out.table(rows)
}
