package main

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/invariant"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/workload"
)

// The keys of the worst times from a fault until a leader has written a route.
const takeover, handover, apiRecovery = "takeover_s", "handover_s", "api_recovery_s"

// fault is a kind of fault. Those of one lane take turns, and the lanes overlap.
type fault struct {
	name string
	lane int
	// per200 is how many of 200 faults are of this kind.
	per200 int
	// run returns once the fault is over.
	run func(*soak, *rand.Rand)
}

const (
	controllerLane = iota
	slowLane
	schedulerLane
	meshLane
	nodeLane
	otherNodeLane
	certificateLane
	lanes
)

var faultKinds = []fault{
	{"kill the leader", controllerLane, 12, (*soak).killLeader},
	{"kill both replicas", controllerLane, 6, (*soak).killControllers},
	{"pause the leader", controllerLane, 8, (*soak).pauseLeader},
	{"restart the API server", controllerLane, 5, (*soak).restartAPIServer},
	{"stop the leader", controllerLane, 6, (*soak).stopLeader},
	{"kill the standby", controllerLane, 10, (*soak).killStandby},
	{"slow the API server", slowLane, 25, (*soak).slowAPIServer},
	{"kill a scheduler", schedulerLane, 14, (*soak).killScheduler},
	{"kill both schedulers", schedulerLane, 4, func(s *soak, _ *rand.Rand) { s.Component(sandbox.Scheduler).Kill() }},
	{"kill istiod", meshLane, 15, func(s *soak, _ *rand.Rand) { s.outage(&s.history.NoMesh, s.restartIstiod) }},
	{"lose a node for a while", nodeLane, 45, (*soak).suspendNode},
	{"replace a node", otherNodeLane, 20, (*soak).replaceNode},
	{"expire the certificate", certificateLane, 20, func(s *soak, _ *rand.Rand) { s.expire("tls.crt") }},
	{"expire its authority too", certificateLane, 10, func(s *soak, _ *rand.Rand) { s.expire("tls.crt", "ca.crt") }},
}

// deal returns n faults in a random order. Each kind comes once before any comes twice, and then by its part.
func deal(n int, random *rand.Rand) (hand []fault) {
	dealt := make([]int, len(faultKinds))
	for range n {
		next := 0
		for i, kind := range faultKinds {
			if dealt[i]*faultKinds[next].per200 < dealt[next]*kind.per200 {
				next = i
			}
		}
		hand, dealt[next] = append(hand, faultKinds[next]), dealt[next]+1
	}
	random.Shuffle(n, func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	return hand
}

// inject starts each fault at a random time in an equal part of its lane, or as soon as the one before is over.
func (s *soak) inject(n int) {
	hand, began := deal(n, s.random(lanes)), time.Now()
	var running sync.WaitGroup
	for lane := range lanes {
		own := slices.DeleteFunc(slices.Clone(hand), func(f fault) bool { return f.lane != lane })
		running.Go(func() {
			random := s.random(lane)
			for i, f := range own {
				part := time.Duration(n) * soakPace / time.Duration(len(own))
				if idle(s.T.Context(), time.Until(began.Add(time.Duration(i)*part+between(random, 0, part/2)))); s.T.Failed() || s.T.Context().Err() != nil {
					return
				}
				s.T.Logf("fault: %s", f.name)
				f.run(s, random)
				s.locked(func() { s.faults[f.name]++ })
			}
		})
	}
	running.Wait()
	if s.T.Failed() || s.T.Context().Err() != nil {
		s.T.Fatalf("the soak ended early")
	}
}

// outage records the time that during takes.
func (s *soak) outage(spans *invariant.Spans, during func()) {
	from := time.Now()
	during()
	s.locked(func() { *spans = append(*spans, invariant.Span{From: from, To: time.Now()}) })
}

// leaderless times how long it takes from the start of harm until a leader has written a route.
func (s *soak) leaderless(key string, harm func()) {
	s.apiServer.Lock()
	defer s.apiServer.Unlock()
	s.outage(&s.history.NoController, func() {
		began := time.Now()
		harm()
		s.awaitLeader(key, began)
	})
}

// awaitLeader edits the probe's routes, which needs no webhook, and waits for USC to restore them.
func (s *soak) awaitLeader(key string, since time.Time) {
	routes := &istio.VirtualService{ObjectMeta: s.named(probe + "-usc")}
	s.patch(s.T.Context(), routes, types.JSONPatchType, `[{"op": "add", "path": "/spec/http/0/timeout", "value": "1s"}]`)
	broken := routes.Generation
	s.Eventually("a leader restores the probe's routes", func() error {
		return errors.Join(s.TryGet(routes.Name, routes), harness.Equal(routes.Generation > broken, true))
	})
	took := time.Since(since)
	s.T.Logf("a leader acts, after %s", took.Round(time.Millisecond))
	s.locked(func() { s.recoveries[key] = append(s.recoveries[key], took) })
}

func (s *soak) killLeader(*rand.Rand) {
	leader, _ := s.Leader()
	s.leaderless(takeover, leader.Kill)
}

func (s *soak) killControllers(*rand.Rand) {
	s.leaderless(takeover, s.Component(sandbox.Controller).Kill)
}

func (s *soak) stopLeader(*rand.Rand) {
	leader, _ := s.Leader()
	s.leaderless(handover, func() { leader.Stop(harness.Timeout) })
	s.Must(leader.Start())
}

func (s *soak) killStandby(*rand.Rand) {
	_, standby := s.Leader()
	standby.Kill()
}

// pauseLeader wakes it once its successor has been at work for a while.
func (s *soak) pauseLeader(random *rand.Rand) {
	leader, _ := s.Leader()
	s.leaderless(takeover, func() { s.Must(leader.Signal(syscall.SIGSTOP)) })
	idle(s.T.Context(), between(random, time.Second, 4*time.Second))
	s.Must(leader.Signal(syscall.SIGCONT))
}

// restartAPIServer then restarts istiod and the controller manager too. Their watches could else stay away for up to
// a minute, unseen, and no call in that time could be judged.
func (s *soak) restartAPIServer(*rand.Rand) {
	s.apiServer.Lock()
	defer s.apiServer.Unlock()
	var mesh sync.WaitGroup
	back := make(chan struct{})
	mesh.Go(func() {
		s.outage(&s.history.NoMesh, func() {
			<-back
			s.Component(sandbox.ControllerManager).Kill()
			s.restartIstiod()
			s.awaitEndpointSlices()
		})
	})
	s.outage(&s.history.NoController, func() {
		s.Component(sandbox.APIServer).Kill()
		s.Eventually("the API server is back", func() error {
			return s.Clientset.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(s.T.Context()).Error()
		})
		close(back)
		s.awaitLeader(apiRecovery, time.Now())
	})
	mesh.Wait()
}

func (s *soak) awaitEndpointSlices() {
	// Slices repeat their Service's labels.
	now := strconv.FormatInt(time.Now().Unix(), 10)
	s.patch(s.T.Context(), &corev1.Service{ObjectMeta: s.named(probe)}, types.MergePatchType, `{"metadata": {"labels": {"asked": %q}}}`, now)
	s.Eventually("the controller manager writes EndpointSlices", func() error {
		var list discoveryv1.EndpointSliceList
		return errors.Join(s.Client.List(s.T.Context(), &list, client.MatchingLabels{"asked": now}), harness.Equal(len(list.Items) > 0, true))
	})
}

var meshClients = regexp.MustCompile(`(?m)^pilot_xds\{.*\} (\d+)$`)

func (s *soak) restartIstiod() {
	istiod := s.Component(sandbox.Istiod)
	istiod.Kill()
	s.Eventually("the clients are back at istiod", func() error {
		page, err := harness.Fetch(s.T.Context(), "http://"+istiod.Addrs("metrics")[0]+"/metrics", "")
		if connected := meshClients.FindStringSubmatch(page); connected != nil {
			return harness.Equal(connected[1], strconv.Itoa(len(soakServices)))
		}
		return errors.Join(err, errors.New("none is connected"))
	})
}

// slowAPIServer lets it run for only a fifth of each quarter of a second.
func (s *soak) slowAPIServer(random *rand.Rand) {
	s.apiServer.Lock()
	defer s.apiServer.Unlock()
	server := s.Component(sandbox.APIServer).Replicas()[0]
	for range 8 + random.IntN(12) {
		s.outage(&s.history.Stalled, func() {
			s.Must(server.Signal(syscall.SIGSTOP))
			time.Sleep(200 * time.Millisecond)
			s.Must(server.Signal(syscall.SIGCONT))
		})
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *soak) killScheduler(random *rand.Rand) {
	replicas := s.Component(sandbox.Scheduler).Replicas()
	replicas[random.IntN(len(replicas))].Kill()
}

func (s *soak) suspendNode(random *rand.Rand) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.nodes[random.IntN(len(s.nodes))]}}
	ready := func(ready bool) {
		s.patch(s.T.Context(), node, types.MergePatchType, `{"metadata": {"annotations": {%q: "%t"}}}`, workload.ReadyAnnotation, ready)
	}
	ready(false)
	idle(s.T.Context(), between(random, time.Second, 6*time.Second))
	ready(true)
}

// replaceNode deletes a node with its pods. Another of the same name and labels joins later.
func (s *soak) replaceNode(random *rand.Rand) {
	ctx, node := s.T.Context(), &corev1.Node{}
	name := s.nodes[random.IntN(len(s.nodes))]
	s.Must(insist(ctx, func() error { return s.TryGet(name, node) }))
	s.Must(insist(ctx, func() error { return client.IgnoreNotFound(s.Client.Delete(ctx, node)) }))
	idle(ctx, between(random, time.Second, 6*time.Second))
	successor := harness.NewNode(name)
	successor.Labels = node.Labels
	s.Must(insist(ctx, func() error { return client.IgnoreAlreadyExists(s.Client.Create(ctx, successor)) }))
}

func (s *soak) expire(files ...string) {
	s.Eventually("the certificate is expired", func() error { return s.TryExpire(files...) })
}
