package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestAdmitHoldsEveryNewVersionAndNothingElse(t *testing.T) {
	type edit = func(*appsv1.Deployment)
	ship := func(version string) edit { return func(d *appsv1.Deployment) { d.Spec.Template = versioned(version) } }
	pause := func(d *appsv1.Deployment) { d.Spec.Paused = true }
	resume := func(d *appsv1.Deployment) { d.Spec.Paused = false }
	replace := func(d *appsv1.Deployment) { d.Annotations, d.Spec.Paused = nil, false }
	restart := func(d *appsv1.Deployment) {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, restartedAt, "now")
	}
	leave := func(d *appsv1.Deployment) { delete(d.Spec.Template.Labels, v1alpha1.LabelContext) }

	for name, test := range map[string]struct {
		edits []edit
		// governed is how many of the edits come while the context releases the Deployment.
		governed int
		want     string
	}{
		"new version":          {[]edit{ship("v2")}, 1, "paused, held at 2 over v1"},
		"second new version":   {[]edit{ship("v2"), ship("v3")}, 2, "paused, held at 3 over v1"},
		"resume":               {[]edit{ship("v2"), resume}, 2, "paused, held at 2 over v1"},
		"replace":              {[]edit{ship("v2"), replace, ship("v2")}, 3, "paused, held at 2 over v1"},
		"restart":              {[]edit{restart}, 1, "running"},
		"leaving":              {[]edit{leave}, 1, "running"},
		"no release":           {[]edit{ship("v2")}, 0, "running"},
		"paused by its team":   {[]edit{pause, ship("v2")}, 2, "paused, held at 3 over v1 by the user"},
		"resumed by its team":  {[]edit{pause, ship("v2"), resume}, 3, "paused, held at 3 over v1"},
		"abandoned":            {[]edit{ship("v2"), pause}, 1, "paused, held at 2 over v1"},
		"abandoned and resume": {[]edit{ship("v2"), resume}, 1, "paused, held at 2 over v1, waived"},
		"abandoned and ship":   {[]edit{ship("v2"), ship("v3")}, 1, "paused, held at 3 over v1, waived"},
	} {
		d := payDeployment(2)
		for i, edit := range test.edits {
			updated := d.DeepCopy()
			edit(updated)
			Admit(d, updated, i < test.governed)
			again := updated.DeepCopy()
			if Admit(d, again, i < test.governed); !equality.Semantic.DeepEqual(again, updated) {
				t.Errorf("%s: a second call turned %v into %v", name, updated, again)
			}
			d = updated
			d.Generation++
		}
		got := map[bool]string{true: "paused", false: "running"}[d.Spec.Paused]
		if h := holdOf(d); h != nil {
			got += fmt.Sprintf(", held at %d over %s", h.Generation, h.Stable.Labels["biz-version"]) + map[bool]string{true: " by the user"}[h.PausedByUser]
			got += map[bool]string{true: ", waived"}[h.Waived]
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestValidateNamesTheFieldAtFault(t *testing.T) {
	type plan = v1alpha1.ReleasePlan
	type steps = []v1alpha1.Step
	allow := func(source v1alpha1.Source, value string) plan {
		return plan{Allow: []v1alpha1.Allow{{Source: source, Values: []v1alpha1.Text{v1alpha1.Text(value)}}}}
	}
	header, cookie := v1alpha1.Source{Header: "h"}, v1alpha1.Source{Cookie: "c"}
	for _, test := range []struct {
		plan plan
		want string
	}{
		{plan{}, ""},
		{plan{Steps: steps{{Weight: "0", Mirror: "10"}, {Weight: "0.1"}, {Weight: "100%"}}}, ""},
		{plan{Steps: steps{{Weight: "50", Units: []string{"east"}}, {Weight: "10"}}}, ""},
		{plan{Steps: steps{{Weight: "50"}, {Weight: "10"}}}, "steps[1].weight"},
		{plan{Steps: steps{{Weight: "101"}}}, "steps[0].weight"},
		{plan{Steps: steps{{Weight: "0"}}}, "steps[0].weight"},
		{plan{Steps: steps{{Weight: "5", Mirror: "all"}}}, "steps[0].mirror"},
		{plan{ProgressDeadline: &metav1.Duration{}}, "progressDeadline"},
		{allow(header, "a b;.*"+strings.Repeat("é", 122)), ""},
		{allow(header, strings.Repeat("a", 129)), "allow[0].values[0]"},
		{allow(header, ""), "allow[0].values[0]"},
		{allow(header, "a\nb"), "allow[0].values[0]"},
		{allow(cookie, "a;b"), "allow[0].values[0]"},
	} {
		var got string
		for _, err := range Validate(&test.plan, field.NewPath("spec")) {
			got += strings.TrimPrefix(err.Field, "spec.")
		}
		if got != test.want {
			t.Errorf("%+v: the fault is in %q, want %q", test.plan, got, test.want)
		}
	}
}

func TestActionThatWouldDoNothingIsRefused(t *testing.T) {
	const pause, promote, abort, retry, undo = v1alpha1.ActionPause, v1alpha1.ActionPromote, v1alpha1.ActionAbort, v1alpha1.ActionRetry, v1alpha1.ActionUndo
	for _, test := range []struct {
		phase   v1alpha1.Phase
		newest  int64
		allowed []v1alpha1.Action
	}{
		{v1alpha1.PhaseProgressing, 1, []v1alpha1.Action{pause, promote, abort, retry, undo}},
		{v1alpha1.PhasePromoted, 1, []v1alpha1.Action{promote, abort, undo}},
		{v1alpha1.PhasePromoted, 2, []v1alpha1.Action{promote, abort}},
		{v1alpha1.PhaseRolledBack, 1, []v1alpha1.Action{abort, retry, undo}},
		{v1alpha1.PhaseSuperseded, 1, []v1alpha1.Action{abort}},
	} {
		release := v1alpha1.GrayRelease{Spec: v1alpha1.GrayReleaseSpec{Deployment: "pay", DeploymentGeneration: 1}, Status: v1alpha1.GrayReleaseStatus{Phase: test.phase}}
		newest := release
		newest.Spec.DeploymentGeneration = test.newest
		allowed := slices.DeleteFunc([]v1alpha1.Action{pause, promote, abort, retry, undo}, func(action v1alpha1.Action) bool {
			return Futile(action, &release, []v1alpha1.GrayRelease{release, newest}) != ""
		})
		if !slices.Equal(allowed, test.allowed) {
			t.Errorf("%+v: allowed %v", test, allowed)
		}
	}
}

func TestAnyDeploymentGivesAValidReleaseName(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("a", 253), strings.Repeat("a", maxNamePrefix-1) + ".b"} {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
		got := (&hold{}).releaseName(d)
		if causes := append(validation.IsValidLabelValue(got), validation.IsDNS1123Subdomain(got)...); len(causes) > 0 {
			t.Errorf("%q: %v", got, causes)
		}
	}
}
