package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/guard"
	"github.com/usc-scheduler/usc/internal/notify"
	"github.com/usc-scheduler/usc/internal/rollout"
	"github.com/usc-scheduler/usc/internal/verdict"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// waitEvidence waits until the guard gives a reason, with some text in its message.
func (s *released) waitEvidence(name, reason, text string) *v1alpha1.GrayRelease {
	s.T.Helper()
	var release *v1alpha1.GrayRelease
	s.Eventually(fmt.Sprintf("the guard says %s: …%s…", reason, text), func() error {
		release = s.release(name)
		if evidence := release.Status.Evidence; evidence == nil || evidence.Reason != reason || !strings.Contains(evidence.Message, text) {
			return fmt.Errorf("it says %+v, and the release %q", evidence, release.Status.Message)
		}
		return nil
	})
	return release
}

// waitRolledBack checks that a release ends for the given reason of the guard.
func (s *released) waitRolledBack(name, reason, text string) *v1alpha1.GrayRelease {
	s.T.Helper()
	s.waitEvidence(name, reason, text)
	return s.waitStatus(name, "is rolled back", func(status v1alpha1.GrayReleaseStatus) bool { return status.Phase == v1alpha1.PhaseRolledBack })
}

func TestLateFaultIsRolledBackAndAnnounced(t *testing.T) {
	s := startReleased(parallel(t), 4, oneApproval)
	s.run.SetRate(80)
	name := s.ship("v2")
	s.waitEvidence(name, verdict.ReasonHealthy, "")
	s.annotatePods(s.podsOf("v2"), workload.ErrorRateAnnotation, "0.6")

	release := s.waitRolledBack(name, verdict.ReasonErrorRate, "where 1% is allowed")
	seen, counted := len(s.run.Calls().Injected()), release.Status.Evidence.Candidate.Errors
	s.expect(counted > 0 && counted <= int64(seen), "the guard counted %d errors, and the client saw %d", counted, seen)
	curve := release.Status.Curve
	s.expect(len(curve) > 1 && curve[0].Candidate.Errors == 0 && curve[len(curve)-1].Candidate == release.Status.Evidence.Candidate,
		"the curve doesn't go from healthy calls to the fault %+v: %+v", release.Status.Evidence, curve)
	s.waitLeft("v2")
	kept := s.waitDone(name, v1alpha1.PhaseRolledBack).Status.Curve
	s.expect(equality.Semantic.DeepEqual(kept, curve), "the finished release has the curve %+v", kept)

	s.Eventually("the webhook hears of the rollback, with its cause and trace-id", func() error {
		events := s.notified(name)
		if !slices.ContainsFunc(events, func(e notify.Event) bool {
			return e.Phase == v1alpha1.PhaseRolledBack && e.Version == "v2" && e.TraceID == rollout.Trace(release).ID() &&
				strings.Contains(e.Message, release.Status.Evidence.Message)
		}) {
			return fmt.Errorf("it heard %+v", events)
		}
		return nil
	})
	s.finish()
}

func TestSharedOutageTakesAwayAPassButRollsNothingBack(t *testing.T) {
	s := startReleased(parallel(t), 2, lenientGuard+", "+oneApproval)
	name := s.ship("v2")
	s.waitEvidence(name, verdict.ReasonHealthy, "")
	stable, candidate := s.podsOf("v1"), s.podsOf("v2")

	s.annotatePods(slices.Concat(stable, candidate), workload.ErrorRateAnnotation, "0.7")
	s.waitEvidence(name, verdict.ReasonSharedOutage, "both versions")
	s.NextCalls(s.run, 160)
	s.expect(s.release(name).Status.Evidence.Verdict == v1alpha1.VerdictNotEnoughData, "in an outage the guard says %+v", s.release(name).Status.Evidence)

	s.annotatePods(slices.Concat(candidate, stable), workload.ErrorRateAnnotation, "0")
	s.waitEvidence(name, verdict.ReasonHealthy, "")
	s.finish()
}

func TestOneUsersRetriesAndCounterResetsRollNothingBack(t *testing.T) {
	s := startReleased(parallel(t), 4, "allow: [{header: x-user, values: [unlucky]}], "+lenientGuard+", "+oneApproval)
	client, name := s.Connect("pay"), s.ship("v2")
	s.waitEvidence(name, verdict.ReasonHealthy, "")
	s.waitShare(client, map[string]string{"x-user": "unlucky"}, 100, 100)
	for i, request := range []struct {
		tries int
		code  codes.Code
	}{{5, codes.Internal}, {9, codes.Unavailable}, {9, codes.Unavailable}} {
		tries := client.Send(t.Context(), request.tries, load.Spec{Rate: 20, Headers: func(int) map[string]string {
			return map[string]string{"x-user": "unlucky", workload.FailHeader: fmt.Sprint(int(request.code))}
		}})
		s.expect(tries.Injected().ByVersion()["v2"] == request.tries, "the tries didn't all fail on the candidate: %v", tries)
		s.NextCalls(s.run, 60)
		s.annotatePods(slices.Concat(s.podsOf("v2"), s.podsOf("v1")[:1]), workload.CounterResetsAnnotation, fmt.Sprint(i+1))
		s.NextCalls(s.run, 20)
	}
	s.waitStatus(name, "has seen the errors, and passes", func(status v1alpha1.GrayReleaseStatus) bool {
		return status.Evidence.Verdict == v1alpha1.VerdictPass && status.Evidence.Candidate.Errors > 14
	})
	s.expect(s.release(name).Status.Evidence.Candidate.Errors <= 23, "errors were counted twice: %+v", s.release(name).Status.Evidence)
	s.finish()
}

func TestAtFullWeightAnOutageIsToldFromAFault(t *testing.T) {
	s := startReleased(parallel(t), 2, lenientGuard+", steps: [{weight: 100, approval: true}]")
	name := s.ship("v2")
	s.waitEvidence(name, verdict.ReasonHealthy, "")
	stable, candidate := s.podsOf("v1"), s.podsOf("v2")

	s.annotatePods(slices.Concat(stable, candidate), workload.ErrorRateAnnotation, "0.7")
	s.waitReason(name, 1, v1alpha1.ReasonComparing)
	s.waitAnswers("v1")
	s.NextCalls(s.run, 120)
	s.annotatePods(slices.Concat(candidate, stable), workload.ErrorRateAnnotation, "0")
	s.waitParked(name, 1)
	s.waitLeft("v1")

	s.annotatePods(candidate, workload.ErrorRateAnnotation, "0.7")
	release := s.waitRolledBack(name, verdict.ReasonErrorRate, "")
	s.expect(release.Status.Evidence.Stable.Requests > 0, "the candidate was compared with nothing: %+v", release.Status.Evidence)
	s.waitLeft("v2")
	s.finish()
}

func TestGuardReadsTheApplicationsOwnCounters(t *testing.T) {
	release := func(path string) string {
		return fmt.Sprintf("steps: [{weight: 100}], guard: {counters: {port: %d, path: %s, metric: grpc_server_handled_total, statusLabel: grpc_code}}", workload.AppMetricsPort, path)
	}
	s := startReleased(parallel(t), 2, release("/misspelt"))
	name := s.ship("v2")
	s.waitEvidence(name, guard.ReasonUnreadable, "404")
	s.waitStatus(name, "says why it waits", func(status v1alpha1.GrayReleaseStatus) bool { return strings.Contains(status.Message, "/misspelt") })

	s.setContext("traffic: {}, release: {" + release("/metrics") + "}")
	s.waitRolledBack(s.ship("v3", harness.PodAnnotation(workload.ErrorRateAnnotation, "0.6")), verdict.ReasonErrorRate, "")
	s.waitLeft("v3")
	s.finish()
}

func TestSlowCandidateIsRolledBackWhereLatencyIsJudged(t *testing.T) {
	s := startReleased(parallel(t), 2, "guard: {maxLatencyRatio: 2}, steps: [{weight: 50}]")
	s.waitRolledBack(s.ship("v2", harness.PodAnnotation(workload.LatencyAnnotation, "400ms")), verdict.ReasonLatency, "2 times")
	s.waitLeft("v2")
	s.finish()
}

func TestRestartingCandidateIsRolledBack(t *testing.T) {
	s := startReleased(parallel(t), 2, oneApproval)
	name := s.ship("v2")
	s.waitParked(name, 1)
	s.annotatePods(s.podsOf("v2"), workload.RestartsAnnotation, "3")
	s.waitRolledBack(name, verdict.ReasonRestarts, "restarted 3 times")
	s.waitLeft("v2")
	s.finish()
}

func TestBadGuardsChecksAndGatesAreRefusedWhenApplied(t *testing.T) {
	s := &released{Env: parallel(t)}
	for release, cause := range map[string]string{
		"guard: {maxErrorRateIncrease: 0%}":                                       "guard.maxErrorRateIncrease",
		"checks: [{name: a, query: up}]":                                          "checks[0].max",
		"steps: [{weight: 5, gate: {}}]":                                          "set either job or http",
		"steps: [{weight: 5, gate: {http: {service: hook.elsewhere, port: 80}}}]": "gate.http.service",
	} {
		s.expectRefused(s.TryApply(releaseContext("pay", "traffic: {}, release: {"+release+"}")), cause)
	}

	s.Kubectl("create", "role", "releases", "--verb=*", "--resource=schedulingcontexts.usc.io,virtualservices.networking.istio.io,deployments.apps,cronjobs.batch")
	s.Kubectl("create", "rolebinding", "releases", "--role=releases", "--user=releaser")
	apply := func(release string) error {
		return s.Sandbox.Apply(t.Context(), releaseContext("pay", "traffic: {}, release: {"+release+"}"), "--as=releaser", "-n", s.Namespace)
	}
	s.Eventually("the user may release", func() error { return apply("") })
	s.expectRefused(apply("steps: [{weight: 5, gate: {job: {cronJob: smoke}}}]"), "USC would create jobs.batch")
	s.expectRefused(apply("steps: [{weight: 5, gate: {http: {service: hook, port: 80}}}]"), "USC would create services/proxy")
	s.expectRefused(apply("guard: {counters: {port: 80, metric: calls, statusLabel: code}}"), "USC would get pods/proxy")
}
