package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/site"
	"github.com/usc-scheduler/usc/internal/resolve"
	"github.com/usc-scheduler/usc/internal/units"
	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
)

const drainedPlatform = `
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata: {name: pool}
spec:
  constraints: [{key: disk, operator: NotEqual, value: "7"}, {key: env, operator: Exists, preference: 7}]
---
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: drained}
spec:
  key: {cookie: user, format: Hex}
  defaultUnit: b
  units:
    - {name: a, region: shanghai, buckets: ["00-3f"], keys: [vip], failoverTo: b, drainPercent: 100}
    - {name: b, region: beijing, buckets: ["40-9f"]}
    - {name: c, region: "7", buckets: ["a0-ff"], keys: ["AB12"], failoverTo: b, drainPercent: 30}
`

var offlineValues = []string{"shanghai", "beijing", "7", "12", "v2.4.1"}

// benchEdgeOffline asks an agent that was restarted without its link, and compares each answer with
// what the centre's scheduler and routes derive from the API objects.
func benchEdgeOffline(b *B) []Figure {
	const contexts, podsEach, nodesEach, keysEach = 100, 50, 10, 500
	e := edgeCentre(b, 1)
	defer e.Close()
	e.Apply(drainedPlatform)
	dice := rand.New(rand.NewPCG(1, 2))
	var all []*v1alpha1.SchedulingContext
	for i := range contexts {
		all = append(all, randomContext(dice, i))
		e.Create(all[i])
	}
	awaitContextsAtRest(e)
	agent := edge.StartAgent(e, edge.RoundTrip)
	agent.Link.Cut()
	agent.Kill()
	agent.AwaitOnline(false)

	var tally offlineTally
	for _, sc := range all {
		profile, unitMap := &v1alpha1.ComputeProfile{}, &v1alpha1.UnitMap{}
		e.Get(sc.Spec.ComputeProfile, profile)
		e.Get(sc.UnitMapName(), unitMap)
		resolved, err := resolve.Context(sc, profile, unitMap, nil)
		b.Must(err)
		for range podsEach {
			request := site.NodesRequest{Pod: site.Pod{Labels: randomLabels(dice, "version")}}
			for i := range nodesEach {
				request.Nodes = append(request.Nodes, site.Node{Name: fmt.Sprint(i), Labels: randomLabels(dice, corev1.LabelTopologyRegion, "env", "disk")})
			}
			tally.place(e, agent, sc.Name, resolved, request)
		}
		for range keysEach {
			tally.assign(e, agent, sc.Name, resolved.Units, randomKey(dice))
		}
	}
	return []Figure{
		{Key: "offline_decisions", Value: tally.decisions, Target: AtLeast(100_000)},
		{Key: "offline_nodes_allowed", Value: tally.allowed},
		{Key: "offline_wrong", Value: tally.wrong, Target: AtMost(0)},
	}
}

type offlineTally struct{ decisions, allowed, wrong float64 }

func (t *offlineTally) count(right bool) {
	if t.decisions++; !right {
		t.wrong++
	}
}

func (t *offlineTally) place(e *harness.Env, agent *edge.Agent, context string, resolved *resolve.Resolved, request site.NodesRequest) {
	answer, err := agent.Place(context, request)
	e.Must(err)
	t.allowed += float64(len(answer.Allowed))
	admitted := resolved.Constraints.Pod.FirstFailed(request.Pod.Labels) == nil
	for _, node := range request.Nodes {
		if !admitted || resolved.Refusal(node.Labels) != nil {
			t.count(!slices.ContainsFunc(answer.Allowed, func(allowed site.AllowedNode) bool { return allowed.Name == node.Name }))
			continue
		}
		want := site.AllowedNode{Name: node.Name}
		for _, rule := range resolved.Constraints.Preferred {
			if rule.Matches(node.Labels) {
				want.Preference += rule.Preference
			}
		}
		t.count(slices.Contains(answer.Allowed, want))
	}
}

func (t *offlineTally) assign(e *harness.Env, agent *edge.Agent, context string, table *units.Table, key string) {
	answer, err := agent.Unit(context, key)
	e.Must(err)
	want := ""
	if unit := table.OfKey(key); unit != units.None {
		want = table.Units[unit].Name
	}
	t.count(answer.Unit == want && answer.Fenced == table.Fenced(key))
}

func pick[T any](dice *rand.Rand, among ...T) T { return among[dice.IntN(len(among))] }

func randomContext(dice *rand.Rand, i int) *v1alpha1.SchedulingContext {
	sc := &v1alpha1.SchedulingContext{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("random-", i)},
		Spec:       v1alpha1.SchedulingContextSpec{ComputeProfile: pick(dice, "general", "pool"), Traffic: &v1alpha1.Traffic{UnitMap: pick(dice, "china", "drained")}},
	}
	value := func() v1alpha1.Text { return v1alpha1.Text(pick(dice, offlineValues...)) }
	for range 1 + dice.IntN(3) {
		c := pick(dice,
			v1alpha1.Constraint{Operator: pick(dice, v1alpha1.OperatorIn, v1alpha1.OperatorNotIn), Values: []v1alpha1.Text{value(), value(), value()}},
			v1alpha1.Constraint{Operator: pick(dice, v1alpha1.OperatorEqual, v1alpha1.OperatorNotEqual), Value: new(value())},
			v1alpha1.Constraint{Operator: pick(dice, v1alpha1.OperatorExists, v1alpha1.OperatorDoesNotExist)},
			v1alpha1.Constraint{Operator: pick(dice, v1alpha1.OperatorGt, v1alpha1.OperatorLt), Value: new(v1alpha1.Text("9"))},
			v1alpha1.Constraint{Operator: v1alpha1.OperatorMatchRegex, Values: []v1alpha1.Text{pick[v1alpha1.Text](dice, `v2\.4\.\d+`, `.*i.*`), `\d`}},
		)
		if c.Key = pick(dice, "region", "env", "disk", "biz-version"); c.Key != "biz-version" {
			c.Preference = pick[int32](dice, 0, 0, 30)
		}
		sc.Spec.Constraints = append(sc.Spec.Constraints, c)
	}
	return sc
}

func randomLabels(dice *rand.Rand, keys ...string) map[string]string {
	labels := map[string]string{}
	for _, key := range keys {
		if dice.IntN(6) > 0 {
			labels[key] = pick(dice, offlineValues...)
		}
	}
	return labels
}

func randomKey(dice *rand.Rand) string {
	number := dice.Uint32() >> dice.IntN(32)
	return pick(dice, fmt.Sprint(number), fmt.Sprint(number), fmt.Sprintf("%x", number), fmt.Sprintf("0A-%X", number), pick(dice, "", "vip", "ab12", "a b&c"))
}
