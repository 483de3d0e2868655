package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// benchEdgeOutage takes a site's link away for 30 real minutes, or for OUTAGE. The link swallows
// packets for the first half, and refuses connections for the second.
func benchEdgeOutage(b *B) []Figure {
	const pods = 90
	span, err := time.ParseDuration(cmp.Or(os.Getenv("OUTAGE"), "30m"))
	b.Must(err)
	centre := edgeCentre(b, 1)
	changed, deleted := sampleContext(0), sampleContext(1)
	centre.Create(changed, deleted)
	cluster := edge.StartCluster(centre)
	for _, env := range []string{"prod", "next"} {
		cluster.AddNode(env, harness.Region("shanghai"), harness.NodeLabel("env", env))
	}
	cluster.AddNode("abroad", harness.Region("paris"), harness.NodeLabel("env", "prod"))
	agent := edge.StartAgent(centre, edge.RoundTrip, cluster.Flags...)
	create := func(name string, context int) string {
		cluster.Create(harness.Pod(name, harness.InContext(sampleContext(context).Name), harness.Version(fmt.Sprintf("v2.%d.1", context))))
		return name
	}

	agent.Link.Stall()
	began, wrong := time.Now(), 0
	events := map[int]func(){
		pods / 6:     func() { setEnv(centre, 0, "next"); centre.Delete(deleted); centre.Create(sampleContext(2)) },
		pods / 3:     func() { agent.Kill() },
		pods / 2:     agent.Link.Cut,
		pods * 2 / 3: func() { centre.Component(sandbox.Controller).Kill(); agent.Kill() },
	}
	for i := 1; i <= pods; i++ {
		if event := events[i]; event != nil {
			event()
		}
		if cluster.Bound(create(fmt.Sprint("during-", i), i%2)) != "prod" {
			wrong++
		}
		select {
		case <-time.After(time.Until(began.Add(span * time.Duration(i) / pods))):
		case <-b.Context().Done():
			b.Fatalf("interrupted")
		}
	}
	cluster.Waits(create("early", 2), "isn't known")
	status, err := agent.Status()
	b.Must(err)
	atCentre := agent.AtCentre()
	lag := atCentre.Lag(time.Now())

	agent.Link.Heal()
	healed := time.Now()
	agent.AwaitOnline(true)
	back := time.Since(healed)
	if cluster.Bound("early") != "prod" || cluster.Bound(create("after", 0)) != "next" {
		wrong++
	}
	cluster.Waits(create("orphan", 1), "isn't known")
	centre.Eventually("the centre has every offline decision", func() error {
		return harness.Equal(min(agent.AtCentre().OfflineDecisionCount, pods+1), pods+1)
	})
	return []Figure{
		{Key: "outage_min", Value: healed.Sub(began).Minutes(), Target: AtLeast(30)},
		{Key: "outage_pods_bound", Value: pods},
		{Key: "outage_pods_wrong", Value: float64(wrong), Target: AtMost(0)},
		{Key: "outage_agent_restarts", Value: float64(agent.Restarts())},
		{Key: "outage_rules_age_min", Value: *status.Rules.AgeSeconds / 60},
		{Key: "outage_lag_at_centre_min", Value: lag.Minutes()},
		{Key: "outage_back_s", Value: back.Seconds()},
		{Key: "outage_decisions_reported", Value: float64(agent.AtCentre().OfflineDecisionCount)},
	}
}
