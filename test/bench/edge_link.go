package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
)

// benchEdgeLink measures one real agent that has 1,000 contexts.
func benchEdgeLink(b *B) []Figure {
	const contexts, changes, drops, missed = 1000, 200, 5, 100
	e := edgeCentre(b, 2)
	defer e.Close()
	for i := range contexts {
		e.Create(sampleContext(i))
	}
	awaitContextsAtRest(e)
	agent := edge.StartAgent(e, edge.RoundTrip, edge.KubeFlags(e)...)
	snapshot := agent.Link.Received()

	var syncs, resyncs []time.Duration
	for i := range changes {
		began := time.Now()
		awaitGeneration(e, agent, i, setEnv(e, i, "staging"))
		syncs = append(syncs, time.Since(began))
	}
	for drop := range drops {
		agent.Link.Cut()
		agent.AwaitOnline(false)
		generations := make([]int64, missed)
		for i := range generations {
			generations[i] = setEnv(e, i, fmt.Sprint("drop-", drop))
		}
		awaitContextsAtRest(e)
		agent.Link.Point(edge.Replicas(e)[(drop+1)%2])
		agent.Link.Heal()
		for i, generation := range generations {
			awaitGeneration(e, agent, i, generation)
		}
		resyncs = append(resyncs, time.Since(agent.Link.Dials()[0]))
	}
	resyncBytes := agent.Link.Received()

	filters, rss := filterForEveryContext(e, agent, contexts, "prod", "staging", fmt.Sprint("drop-", drops-1))
	return []Figure{
		{Key: "sync_p50_ms", Value: Milliseconds(Percentile(syncs, 50))},
		{Key: "sync_p99_ms", Value: Milliseconds(Percentile(syncs, 99)), Target: AtMost(320)},
		{Key: "sync_floor_ms", Value: Milliseconds(edge.RoundTrip / 2)},
		{Key: "resync_ms", Value: Milliseconds(Percentile(resyncs, 100)), Target: AtMost(1300)},
		{Key: "resync_floor_ms", Value: Milliseconds(3 * edge.RoundTrip)},
		{Key: "resync_kb", Value: float64(resyncBytes) / 1000},
		{Key: "snapshot_kb", Value: float64(snapshot) / 1000},
		{Key: "filter_p50_ms", Value: Milliseconds(Percentile(filters, 50))},
		{Key: "rss_mb", Value: rss, Target: AtMost(25)},
	}
}

func awaitContextsAtRest(e *harness.Env) {
	e.Eventually("the centre has acted on every context", func() error {
		list := &v1alpha1.SchedulingContextList{}
		e.Must(e.Client.List(e.T.Context(), list, client.InNamespace(e.Namespace)))
		for _, sc := range list.Items {
			if sc.Status.ObservedGeneration != sc.Generation {
				return fmt.Errorf("%s has the status %+v", sc.Name, sc.Status)
			}
		}
		return nil
	})
}

// awaitGeneration returns once the agent answers by a generation, which it does only after storing it.
func awaitGeneration(e *harness.Env, agent *edge.Agent, i int, generation int64) {
	for began := time.Now(); time.Since(began) < harness.Timeout; time.Sleep(2 * time.Millisecond) {
		answer, err := agent.Unit(sampleContext(i).Name, "42")
		if e.Must(err); answer.Rules.Generation == generation {
			return
		}
	}
	e.Must(errors.New("a change never reached the agent"))
}

// filterForEveryContext calls the extender about 20 nodes, and returns the agent's largest resident set meanwhile.
func filterForEveryContext(e *harness.Env, agent *edge.Agent, contexts int, envs ...string) (took []time.Duration, megabytes float64) {
	var nodes []string
	for i := range 20 {
		nodes = append(nodes, fmt.Sprint("node-", i))
		e.Create(harness.NewNode(nodes[i], harness.Region("shanghai"), harness.NodeLabel("env", envs[i%len(envs)])))
	}
	for i := range contexts {
		pod := harness.Pod(fmt.Sprint("pod-", i), harness.InContext(sampleContext(i).Name), harness.Version(fmt.Sprintf("v2.%d.0", i)))
		pod.Namespace = e.Namespace
		began := time.Now()
		result, err := agent.Filter(extenderv1.ExtenderArgs{Pod: pod, NodeNames: &nodes})
		took = append(took, time.Since(began))
		e.Must(errors.Join(err, harness.Equal(result.Error, "")))
		if i%50 == 49 {
			output, psErr := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(agent.PID())).Output()
			kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
			e.Must(errors.Join(psErr, err))
			megabytes = max(megabytes, kibibytes*1024/1e6)
		}
	}
	return took, megabytes
}
