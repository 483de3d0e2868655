package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// The versions in Samples/versions.
const goodVersion, forbiddenVersion, badVersion = "v2.4.1", "v3.0.0", "v2.4.2"

func (s *story) releaseGood() {
	release := s.release(goodVersion, v1alpha1.PhasePromoted)
	if len(release.Status.Passed) != len(release.Spec.Steps) {
		s.T.Fatalf("%s was promoted after the steps %v", goodVersion, release.Status.Passed)
	}
	s.WaitRolledOut(Service)
	s.Eventually("the old version gets no more calls", func() error {
		return harness.Equal(s.NextCalls(s.traffic, settledCalls).ByVersion()[goodVersion], settledCalls)
	})
	s.showOnlyGoodVersion()
	s.showReleaseTrace(release)
}

func (s *story) releaseForbidden() {
	release := s.release(forbiddenVersion, v1alpha1.PhaseRefused)
	if !strings.Contains(release.Status.Message, "biz-version") {
		s.T.Fatalf("the refusal doesn't name the constraint: %s", release.Status.Message)
	}
	s.showOnlyGoodVersion()
	s.Must(harness.Equal(len(s.Pods("biz-version="+forbiddenVersion)), 0))
}

func (s *story) releaseBad() {
	release := s.release(badVersion, v1alpha1.PhaseRolledBack)
	bad := s.traffic.Calls().Where(func(c load.Call) bool { return c.Version == badVersion })
	if len(bad.Injected()) == 0 {
		s.T.Fatalf("%s was rolled back before it failed a call: %s", badVersion, release.Status.Message)
	}
	s.say("%s had traffic for %s: it got %d calls and failed %d.", badVersion,
		bad[len(bad)-1].Start.Sub(bad[0].Start).Round(10*time.Millisecond), len(bad), len(bad.Injected()))
	s.showOnlyGoodVersion()
	s.showReleaseTrace(release)
	s.say("%s", s.kubectl("get", "grayreleases", "--sort-by=.metadata.creationTimestamp"))
}

// release changes the Deployment's template, and follows the GrayRelease until it has ended in the wanted phase.
func (s *story) release(version string, want v1alpha1.Phase) *v1alpha1.GrayRelease {
	s.kubectl("patch", "deployment", Service, "--patch-file", Samples+"/versions/"+version+".yaml")
	var release *v1alpha1.GrayRelease
	s.Eventually("the release of "+version+" has ended", func() error {
		last := release
		if release = s.findRelease(version); release == nil {
			return fmt.Errorf("there is no GrayRelease of %s", version)
		}
		if last != nil && last.Status.Stage == v1alpha1.StageObserving && !last.Status.Since.Equal(&release.Status.Since) {
			s.sayVersions(fmt.Sprintf("Step %d, at %s", last.Status.Step, last.Status.Weight),
				s.traffic.Calls().Between(last.Status.Since.Time, release.Status.Since.Time))
		}
		if release.Status.Stage != v1alpha1.StageDone {
			return fmt.Errorf("it is %s: %s", release.Status.Stage, release.Status.Message)
		}
		return nil
	})
	s.say("%s: %s", release.Status.Phase, release.Status.Message)
	s.Must(harness.Equal(release.Status.Phase, want))
	return release
}

func (s *story) findRelease(version string) *v1alpha1.GrayRelease {
	var releases v1alpha1.GrayReleaseList
	s.Must(s.Client.List(s.T.Context(), &releases, client.InNamespace(s.Namespace)))
	if i := slices.IndexFunc(releases.Items, func(r v1alpha1.GrayRelease) bool { return r.Spec.Candidate.Version == version }); i >= 0 {
		return &releases.Items[i]
	}
	return nil
}

func (s *story) showOnlyGoodVersion() {
	calls := s.NextCalls(s.traffic, settledCalls)
	s.sayVersions("Now", calls)
	s.Must(harness.Equal(calls.ByVersion()[goodVersion], settledCalls))
}

func (s *story) showReleaseTrace(release *v1alpha1.GrayRelease) {
	s.showTrace(release)
	s.say("  release    GrayRelease %s: %s", release.Name, release.Status.Phase)
}
