package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/capacity"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/view"
)

// A tree fits a screen. -o json has everything.
const maxTreeRows = 8

func (a *app) printTree(p picture) {
	a.out.line(bold("%s/%s  ", p.Namespace, p.Name), state(p.Ready))
	branch := func(name string, head row, body func()) {
		joint, rail := "├─ ", "│    "
		if name == "Release" {
			joint, rail = "└─ ", "     "
		}
		a.out.line(append(row{plain("%s", joint), bold("%-11s", name)}, head...)...)
		if body != nil {
			a.out.indented(rail, body)
		}
	}
	off := func(name, field string) { branch(name, row{dim("not in use; see %s", field)}, nil) }

	branch("Placement", placementHead(p.Placement), func() { a.printPlacement(p.Placement) })
	if t := p.Traffic; t != nil {
		branch("Traffic", row{state(t.Condition), plain("  Service %s, through %s", t.Service, t.Provider)}, func() { a.printFlows(t.Flows) })
	} else {
		off("Traffic", "spec.traffic")
	}
	if u := p.Units; u != nil {
		branch("Units", row{state(u.Condition), plain("  UnitMap %s", u.Name)}, func() { a.printUnits(u) })
	} else if p.Traffic != nil && p.Traffic.UnitMap != "" {
		branch("Units", row{yellow("UnitMap %s can't be read", p.Traffic.UnitMap)}, nil)
	} else {
		off("Units", "spec.traffic.unitMap")
	}
	if r := p.Release; r != nil {
		branch("Release", row{phase(r.Phase), plain("  %s, GrayRelease %s", versions(r.ReleaseLine), r.Name)}, func() { a.printSteps(r) })
	} else if p.Releases {
		branch("Release", row{dim("none yet; the next change of the pod template starts one")}, nil)
	} else {
		off("Release", "spec.release")
	}

	if len(p.Findings) > 0 {
		a.out.line()
		for _, found := range p.Findings {
			a.out.line(severityMarks[found.Severity], plain("  %s", found.Summary))
		}
		a.out.line(dim("For causes and fixes: "), cyan("%s", a.kubectl("usc", "explain", p.Name)))
	}
}

func placementHead(p view.Placement) row {
	text := fmt.Sprintf("  %s, %d ready, on %s", explain.Count(p.Pods, "pod"), p.Ready, explain.Count(len(p.Nodes), "node"))
	if p.Refused > 0 {
		text += fmt.Sprintf("; %d refused", p.Refused)
	}
	if p.Profile != "" {
		text += "; profile " + p.Profile
	}
	return row{state(p.Condition), plain("%s", text)}
}

func (a *app) printPlacement(p view.Placement) {
	var rows []row
	for _, c := range p.Constraints {
		note := span{}
		if c.Preference > 0 {
			note = dim("preferred")
		} else if c.Failing > 0 {
			note = red("fails for %s", explain.Count(c.Failing, "pod"))
		}
		if len(c.Values) > 0 {
			note.text += ", as with " + offender(c.Values[0])
		}
		rows = append(rows, row{mark(c.Failing == 0), plain("%s", c.Text), note})
	}
	a.out.table(rows)

	nodes := slices.Clone(p.Nodes)
	slices.SortStableFunc(nodes, func(a, b view.Node) int { return troubled(b.Pods) - troubled(a.Pods) })
	rows = nil
	scored := slices.ContainsFunc(nodes, func(node view.Node) bool { return slices.ContainsFunc(node.Pods, hasOwnScore) })
	for _, node := range nodes[:min(len(nodes), maxTreeRows)] {
		rows = append(rows, row{plain("%s", node.Name), dim("%s", node.Unit), podSummary(node.Pods, scored)})
	}
	if len(p.Waiting) > 0 {
		rows = append(rows, row{yellow("no node"), {}, yellow("%s, such as %s", explain.Count(len(p.Waiting), "pod"), p.Waiting[0].Name)})
	}
	a.out.table(rows)
	if more := len(nodes) - maxTreeRows; more > 0 {
		a.out.line(dim("… and %s more", explain.Count(more, "node")))
	}
}

func hasOwnScore(pod view.Pod) bool { return pod.Score != 0 && pod.Score != capacity.DefaultScore }

func troubled(pods []view.Pod) (count int) {
	for _, pod := range pods {
		if pod.State != view.PodReady || pod.Mismatch != "" {
			count++
		}
	}
	return count
}

// podSummary counts pods that are alike, as in "3 × v1, 1 × v2 candidate unready".
func podSummary(pods []view.Pod, scored bool) span {
	counts := map[string]int{}
	for _, pod := range pods {
		kind := cmp.Or(pod.Version, "pod")
		if pod.Candidate {
			kind += " candidate"
		}
		if pod.State != view.PodReady {
			kind += " " + strings.ToLower(string(pod.State))
		}
		if pod.Mismatch != "" {
			kind += " mismatched"
		}
		if scored && pod.Score != 0 {
			kind += fmt.Sprintf(" (score %d)", pod.Score)
		}
		counts[kind]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[kind], kind))
	}
	if troubled(pods) > 0 {
		return yellow("%s", strings.Join(parts, ", "))
	}
	return plain("%s", strings.Join(parts, ", "))
}

func bar(permille int32) string {
	const width = 20
	filled := min(width, (int(permille)*width+999)/1000)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

func (a *app) printFlows(flows []view.Flow) {
	var rows []row
	for _, flow := range flows {
		style, version := green, flow.Version
		if flow.Release != "" {
			style, version = cyan, version+" candidate"
		}
		pods := explain.Count(flow.ReadyPods, "ready pod")
		if flow.Uncounted {
			pods = ""
		}
		rows = append(rows, row{style("%s", bar(flow.Permille)), plain("%5s", v1alpha1.FormatPermille(flow.Permille)), plain("%s", flow.Unit), plain("%s", version), dim("%s", pods)})
	}
	a.out.table(rows)
}

func (a *app) printUnits(m *view.UnitMap) {
	var rows []row
	for _, unit := range m.Units {
		var buckets, note span
		if len(unit.Buckets) > 0 {
			buckets = plain("buckets %s", some(unit.Buckets))
		}
		switch {
		case unit.FailedOver:
			note = red("failed over to %s", unit.FailoverTo)
		case unit.Down:
			note = red("down")
		case unit.DrainPercent > 0:
			note = yellow("%d%% drained", unit.DrainPercent)
		}
		rows = append(rows, row{plain("%s", unit.Name), dim("%s", cmp.Or(unit.Zone, unit.Region)), buckets, plain("capacity %d", unit.Capacity), note})
	}
	a.out.table(rows)
	if len(m.Fenced) > 0 {
		a.out.line(yellow("%s", m.Condition.Message))
	}
}

func phase(p v1alpha1.Phase) span {
	switch p {
	case v1alpha1.PhasePromoted:
		return green("%s", p)
	case v1alpha1.PhaseRolledBack, v1alpha1.PhaseRefused:
		return red("%s", p)
	case v1alpha1.PhaseSuperseded:
		return dim("%s", p)
	}
	return yellow("%s", cmp.Or(p, "Starting"))
}

func versions(r view.ReleaseLine) string {
	if r.Stable == "" {
		return r.Candidate
	}
	return r.Stable + " → " + r.Candidate
}

var stepMarks = map[view.StepState]span{view.StepPassed: passes, view.StepCurrent: yellow("▶"), view.StepUpcoming: dim("○"), view.StepStopped: fails, view.StepSkipped: dim("-")}

func (a *app) printSteps(r *view.Release) {
	var rows []row
	for i, step := range r.Steps {
		var terms []string
		for _, term := range []struct {
			holds bool
			text  string
		}{
			{step.Seconds > 0, time.Duration(step.Seconds * float64(time.Second)).String()}, {len(step.Units) > 0, "in " + strings.Join(step.Units, " and ")},
			{step.Gate, "gate"}, {step.Mirror, "mirror"}, {step.Approval, "approval"},
		} {
			if term.holds {
				terms = append(terms, term.text)
			}
		}
		var note span
		if passed := step.Passed; passed != nil && passed.Approved {
			note = dim("approved")
		} else if passed != nil {
			note = dim("%s", calls(&passed.Evidence))
		}
		rows = append(rows, row{stepMarks[step.State], plain("step %d", i+1), plain("%5s", v1alpha1.FormatPermille(step.Permille)), plain("%s", strings.Join(terms, ", ")), note})
	}
	a.out.table(rows)
	a.out.line(plain("%s", r.Message))
	if r.Evidence != nil && r.Evidence.Candidate.Requests > 0 && r.Phase != v1alpha1.PhasePromoted {
		a.out.line(plain("Guard: %s; %s", r.Evidence.Verdict, calls(r.Evidence)))
	}
}

func calls(e *v1alpha1.Evidence) string {
	return fmt.Sprintf("the candidate failed %d of %d calls, and stable %d of %d", e.Candidate.Errors, e.Candidate.Requests, e.Stable.Errors, e.Stable.Requests)
}
