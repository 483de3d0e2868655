package main

import (
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

func init() {
	register("edge", func(b *B) []Figure {
		if os.Getenv("PART") == "outage" { // It takes over half an hour, so it runs only when named.
			return benchEdgeOutage(b)
		}
		return runParts(b, map[string]func(*B) []Figure{"cache": benchEdgeCache, "fanout": benchEdgeFanout, "link": benchEdgeLink, "offline": benchEdgeOffline})
	})
}

// edgeCentre starts a centre that has the payment sample's profile and unit map, and schedules nothing itself.
func edgeCentre(b *B, replicas int) *harness.Env {
	s := b.Sandbox(sandbox.Options{Bare: true, Set: []string{edge.Enabled, "scheduler.replicas=0", fmt.Sprint("controller.replicas=", replicas)}})
	s.Component(sandbox.KubeScheduler).Stop()
	e := harness.New(b, s)
	e.Kubectl("apply", "-f", "config/samples/payment/2-platform.yaml")
	return e
}

// sampleContext is the payment sample, with values and a pattern that no other context shares.
func sampleContext(i int) *v1alpha1.SchedulingContext {
	return &v1alpha1.SchedulingContext{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pay-", i)},
		Spec: v1alpha1.SchedulingContextSpec{
			Constraints: []v1alpha1.Constraint{
				{Key: "region", Operator: v1alpha1.OperatorIn, Values: []v1alpha1.Text{"shanghai", "beijing", v1alpha1.Text(fmt.Sprint("region-", i))}},
				{Key: "env", Operator: v1alpha1.OperatorEqual, Value: new(v1alpha1.Text("prod"))},
				{Key: "biz-version", Operator: v1alpha1.OperatorMatchRegex, Value: new(v1alpha1.Text(fmt.Sprintf(`v2\.%d\.\d+`, i)))},
			},
			ComputeProfile: "general",
			Traffic:        &v1alpha1.Traffic{UnitMap: "china"},
		},
	}
}

// setEnv changes the env that a sample context requires, in one write, and returns its new generation.
func setEnv(e *harness.Env, i int, env string) int64 {
	sc := sampleContext(i)
	sc.Namespace = e.Namespace
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/constraints/1/value", "value": %q}]`, env)
	e.Must(e.Client.Patch(e.T.Context(), sc, client.RawPatch(types.JSONPatchType, patch)))
	return sc.Generation
}
