package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/explain"
)

// The limits of an overview, which keep it small however many contexts there are.
const (
	rowsAPage   = 50
	maxFindings = 20
	maxRunning  = 6
)

// Fleet is the objects of many contexts. Nothing is changed.
type Fleet struct {
	Contexts []v1alpha1.SchedulingContext
	Releases []v1alpha1.GrayRelease
	UnitMaps []v1alpha1.UnitMap
	Aliases  constraint.Aliases
}

// Health is how much attention a context needs.
type Health string

// The healths, worst first.
const (
	Failing Health = "failing"
	Warning Health = "warning"
	Healthy Health = "healthy"
)

// Filter narrows an overview's rows. Empty fields match everything.
type Filter struct {
	// Text is a part of NAMESPACE/NAME or of the uscid, in any case.
	Text   string
	Health Health
	// Page is counted from 0.
	Page int
}

// Overview is the health of many contexts.
type Overview struct {
	Contexts int            `json:"contexts"`
	Health   map[Health]int `json:"health"`
	Counts
	// Findings are the worst of the Attention that need a person.
	Findings  []explain.Finding `json:"findings,omitempty"`
	Attention int               `json:"attention"`
	// Running are the newest of the Releasing contexts that have a release under way.
	Running   []Row `json:"running,omitempty"`
	Releasing int   `json:"releasing"`
	// Rows are one page of the Matching contexts, worst first.
	Rows     []Row `json:"rows,omitempty"`
	Matching int   `json:"matching"`
	Page     int   `json:"page"`
	Pages    int   `json:"pages"`
}

// Row is a context's line in a list.
type Row struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	USCID     string `json:"uscid"`
	Health    Health `json:"health"`
	// Summary is that of the worst finding.
	Summary string `json:"summary,omitempty"`
	Counts
	Routed  bool             `json:"routed,omitempty"`
	Shares  []v1alpha1.Share `json:"shares,omitempty"`
	Release *ReleaseLine     `json:"release,omitempty"`
}

// OfFleet draws an overview. The filter narrows only its rows.
func OfFleet(fleet Fleet, filter Filter) Overview {
	picture := Overview{Contexts: len(fleet.Contexts), Health: map[Health]int{Failing: 0, Warning: 0, Healthy: 0}}
	var rows []Row
	for _, objects := range fleet.byContext() {
		row, findings := drawRow(objects)
		picture.Health[row.Health]++
		picture.add(row.Counts)
		picture.Findings = append(picture.Findings, findings...)
		if row.Release != nil && running(row.Release.Phase) {
			picture.Running = append(picture.Running, row)
		}
		if filter.matches(&row) {
			rows = append(rows, row)
		}
	}
	for i := range fleet.UnitMaps {
		picture.Findings = append(picture.Findings, explain.UnitMap(&fleet.UnitMaps[i])...)
	}
	picture.Findings = slices.DeleteFunc(picture.Findings, func(f explain.Finding) bool { return !f.NeedsAttention() })
	explain.Sort(picture.Findings)
	picture.Attention, picture.Findings = len(picture.Findings), first(picture.Findings, maxFindings)

	slices.SortStableFunc(picture.Running, func(a, b Row) int { return b.Release.Started.Compare(a.Release.Started) })
	picture.Releasing, picture.Running = len(picture.Running), first(picture.Running, maxRunning)

	worstFirst := []Health{Failing, Warning, Healthy}
	slices.SortStableFunc(rows, func(a, b Row) int { return slices.Index(worstFirst, a.Health) - slices.Index(worstFirst, b.Health) })
	picture.Matching, picture.Pages = len(rows), max((len(rows)+rowsAPage-1)/rowsAPage, 1)
	picture.Page = min(max(filter.Page, 0), picture.Pages-1)
	picture.Rows = first(rows[picture.Page*rowsAPage:], rowsAPage)
	return picture
}

// byContext returns each context with its latest release and its map, by namespace and name.
func (f Fleet) byContext() []Objects {
	type key struct{ namespace, name string }
	releases := make(map[key]int, len(f.Releases))
	for i := range f.Releases {
		releases[key{f.Releases[i].Namespace, f.Releases[i].Name}] = i
	}
	unitMaps := make(map[string]*v1alpha1.UnitMap, len(f.UnitMaps))
	for i := range f.UnitMaps {
		unitMaps[f.UnitMaps[i].Name] = &f.UnitMaps[i]
	}
	all := make([]Objects, len(f.Contexts))
	for i := range f.Contexts {
		sc := &f.Contexts[i]
		all[i] = Objects{Context: sc, UnitMap: unitMaps[sc.UnitMapName()], Aliases: f.Aliases}
		if summary := sc.Status.Release; summary != nil {
			if at, found := releases[key{sc.Namespace, summary.Name}]; found {
				all[i].Releases = f.Releases[at : at+1]
			}
		}
	}
	slices.SortFunc(all, func(a, b Objects) int {
		return cmp.Or(cmp.Compare(a.Context.Namespace, b.Context.Namespace), cmp.Compare(a.Context.Name, b.Context.Name))
	})
	return all
}

// drawRow also returns the context's own findings. Those of its map would repeat for every context.
func drawRow(objects Objects) (Row, []explain.Finding) {
	sc := objects.Context
	row := Row{Namespace: sc.Namespace, Name: sc.Name, USCID: uscid(sc), Health: Healthy, Counts: counts(sc), Routed: sc.Spec.Traffic != nil}
	findings := slices.DeleteFunc(objects.findings(), func(f explain.Finding) bool { return strings.HasPrefix(f.Source, "UnitMap/") })
	if len(findings) > 0 {
		row.Summary = findings[0].Summary
		switch findings[0].Severity {
		case explain.Error:
			row.Health = Failing
		case explain.Warning:
			row.Health = Warning
		}
	}
	if sc.Status.Traffic != nil {
		row.Shares = sc.Status.Traffic.Shares
	}
	if release := objects.latest(); release != nil {
		row.Release = new(releaseLine(release))
	}
	return row, findings
}

func (f Filter) matches(row *Row) bool {
	text := strings.ToLower(strings.TrimSpace(f.Text))
	return (f.Health == "" || f.Health == row.Health) &&
		(strings.Contains(row.Namespace+"/"+row.Name, text) || strings.Contains(strings.ToLower(row.USCID), text))
}

func (c *Counts) add(more Counts) {
	c.Pods, c.Unplaced, c.Mismatched, c.Refused = c.Pods+more.Pods, c.Unplaced+more.Unplaced, c.Mismatched+more.Mismatched, c.Refused+more.Refused
	c.Failing += more.Failing
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
