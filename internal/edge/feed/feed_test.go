package feed_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/feed"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

func numbered(count int, generation int64) (keys []string, generations map[string]int64) {
	generations = map[string]int64{}
	for i := range count {
		keys = append(keys, fmt.Sprint("shop/pay-", i))
		generations[keys[i]] = generation
	}
	return keys, generations
}

func TestASiteGetsOnlyWhatItIsGranted(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	r.set(1, "shop/pay", "shop/cart", "bank/vault", "bank/atm")
	s := newSite(t, "a", r).run()
	s.awaitHolding(map[string]int64{"shop/pay": 1, "shop/cart": 1})

	r.set(2, "bank/vault", "shop/pay")
	r.set(0, "shop/cart")
	s.awaitHolding(map[string]int64{"shop/pay": 2})
	s.edit(r, func(site *v1alpha1.EdgeSite) {
		site.Spec.Contexts = []v1alpha1.ContextGrant{{Namespace: "bank", Names: []string{"atm"}}}
	})
	s.awaitHolding(map[string]int64{"bank/atm": 1})
	if s.puts.Load() != 4 {
		t.Errorf("%d contexts were sent", s.puts.Load())
	}
}

func TestASiteResumesOnAnotherReplicaWithOnlyTheDifference(t *testing.T) {
	t.Parallel()
	keys, want := numbered(500, 1)
	first, second := newReplica(t, time.Minute), newReplica(t, time.Minute)
	first.set(1, keys...)
	s := newSite(t, "a", first).run()
	s.awaitHolding(want)

	second.SetSite(s.object)
	second.set(1, keys[1:]...)
	second.set(2, keys[1], "shop/new")
	s.way.Point(second.address)
	first.Disconnect(errors.New("it is going away"))
	delete(want, keys[0])
	want[keys[1]], want["shop/new"] = 2, 2
	s.awaitHolding(want)
	if downloaded := s.puts.Load() - 500; downloaded != 2 {
		t.Errorf("%d contexts were sent again", downloaded)
	}
}

func TestAStaleReplicaSendsNothing(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	r.set(2, "shop/pay", "shop/cart")
	s := newSite(t, "a", r).run()
	s.awaitHolding(map[string]int64{"shop/pay": 2, "shop/cart": 2})

	behind := newReplica(t, time.Minute)
	behind.stale.Store(true)
	behind.SetSite(s.object)
	behind.set(1, "shop/pay")
	s.way.Point(behind.address)
	r.Disconnect(errors.New("it is going away"))
	s.awaitProblem("this replica is stale")
	s.awaitHolding(map[string]int64{"shop/pay": 2, "shop/cart": 2})
}

func TestASiteConvergesThroughChangesAndCuts(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s := newSite(t, "a", r).run()
	keys, _ := numbered(400, 0)
	dice, want := rand.New(rand.NewPCG(1, 1)), map[string]int64{}
	for step := range 300 {
		from, generation := dice.IntN(len(keys)), dice.Int64N(3)
		changed := keys[from : from+dice.IntN(len(keys)-from)]
		r.set(generation, changed...)
		for _, key := range changed {
			if want[key] = generation; generation == 0 {
				delete(want, key)
			}
		}
		if step%100 == 50 {
			s.way.Cut()
			s.way.Heal()
		} else if step%100 == 20 {
			s.awaitHolding(want)
		}
	}
	s.awaitHolding(want)
}

func TestAStuckSiteDelaysNoOtherAndGetsOnlyTheLatest(t *testing.T) {
	t.Parallel()
	r := newReplica(t, 200*time.Millisecond)
	stuck, other := newSite(t, "stuck", r).run(), newSite(t, "other", r).run()
	r.awaitState(t, stuck, v1alpha1.SiteSynced)
	stuck.way.Stall()
	const changes = 80
	for generation := int64(1); generation <= changes; generation++ {
		r.set(generation, "shop/pay")
		other.awaitHolding(map[string]int64{"shop/pay": generation})
	}
	eventually(t, func() error {
		if state := r.Standing(stuck.object).State; state == v1alpha1.SiteSynced {
			return fmt.Errorf("the stuck site is %s", state)
		}
		return nil
	})

	stuck.way.Heal()
	stuck.awaitHolding(map[string]int64{"shop/pay": changes})
	r.awaitState(t, stuck, v1alpha1.SiteSynced)
	if stuck.puts.Load() > changes/2 {
		t.Errorf("%d changes were queued for it", stuck.puts.Load())
	}
}

func TestChangesAndHeartbeatsLeaveTheStandingAlone(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s := newSite(t, "a", r).run()
	r.awaitState(t, s, v1alpha1.SiteSynced)
	r.set(1, "shop/pay")
	s.awaitHolding(map[string]int64{"shop/pay": 1})
	changed := s.Rules().Confirmed
	eventually(t, func() error {
		if s.Rules().Confirmed.Sub(changed) < 300*time.Millisecond {
			return errors.New("no heartbeat has confirmed the rules")
		}
		return nil
	})
	if r.changes.Load() != 1 {
		t.Errorf("the standing changed %d times", r.changes.Load())
	}
}

func TestASilentLinkIsFoundDead(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s := newSite(t, "a", r)
	s.link.Timeout = 2 * time.Second
	r.awaitState(t, s.run(), v1alpha1.SiteSynced)
	s.way.Stall()
	s.awaitProblem("")
	r.set(1, "shop/pay")
	s.way.Heal()
	s.awaitHolding(map[string]int64{"shop/pay": 1})
}

func TestASiteThatCannotStoreIsBehindAndSaysWhy(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s := newSite(t, "a", r).run()
	r.awaitState(t, s, v1alpha1.SiteSynced)
	s.full.Store(true)
	r.set(1, "shop/pay")
	if message := r.awaitState(t, s, v1alpha1.SiteBehind).Message; message != "the site can't store an update: the disk is full" {
		t.Errorf("the message is %q", message)
	}
	s.full.Store(false)
	s.awaitHolding(map[string]int64{"shop/pay": 1})
	r.awaitState(t, s, v1alpha1.SiteSynced)
}

func TestRevocationEndsTheStreamAndKeepsTheSiteOut(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*replica, *site){
		"deleted": func(r *replica, _ *site) { r.DeleteSite("a") },
		"recreated": func(r *replica, s *site) {
			s.edit(r, func(site *v1alpha1.EdgeSite) { site.UID, site.Status = "second", v1alpha1.EdgeSiteStatus{} })
		},
		"replaced": func(r *replica, s *site) {
			s.edit(r, func(site *v1alpha1.EdgeSite) { site.Status.Credentials[0].Fingerprint = "another" })
		},
		"expired": func(r *replica, s *site) {
			s.edit(r, func(site *v1alpha1.EdgeSite) {
				site.Status.Credentials[0].ExpiresAt = &metav1.Time{Time: time.Now().Add(50 * time.Millisecond)}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReplica(t, time.Minute)
			r.set(1, "shop/pay")
			s := newSite(t, "a", r).run()
			r.awaitState(t, s, v1alpha1.SiteSynced)
			revoke(r, s)
			s.awaitProblem("refuses these credentials")
			if r.Streams() > 0 || s.generations()["shop/pay"] != 1 {
				t.Errorf("%d sites are connected, and the site has %v", r.Streams(), s.generations())
			}
		})
	}
}

func TestCredentialsWorkOnlyForTheirOwnSiteAndCentre(t *testing.T) {
	t.Parallel()
	previous := newKey()
	r := newReplica(t, time.Minute, previous)
	r.set(1, "shop/pay")

	impostor, victim := newSite(t, "victim", newReplica(t, time.Minute)), newSite(t, "victim", r)
	impostor.way.Point(r.address)
	impostor.run().awaitProblem("refuses these credentials")
	victim.issue(r, newKey())
	victim.run().awaitProblem("no longer has the certificate")
	if impostor.puts.Load()+victim.puts.Load() > 0 {
		t.Error("a context was sent")
	}

	victim.issue(r, previous)
	victim.awaitHolding(map[string]int64{"shop/pay": 1})
}

func TestOfflineDecisionsAreReportedOnceAndOnlineOnesNever(t *testing.T) {
	t.Parallel()
	r := newReplica(t, time.Minute)
	s := newSite(t, "a", r)
	record := func(key, namespace string) {
		if err := s.Record(&wire.Decision{Key: key, Namespace: namespace, Pod: key}, "", ""); err != nil {
			t.Fatal(err)
		}
	}
	record("foreign", "bank")
	const offline = 2*v1alpha1.MaxOfflineDecisions + 7
	for i := range offline {
		record(fmt.Sprint("offline-", i), "shop")
	}
	r.awaitState(t, s.run(), v1alpha1.SiteSynced)
	record("online", "shop")

	stored := s.object.DeepCopy()
	eventually(t, func() error {
		standing := r.Standing(stored)
		feed.Record(stored, standing, "replica", time.Now())
		feed.Record(stored, standing, "replica", time.Now()) // as after a write whose answer was lost
		r.Stored("a", standing)
		if left := must(s.Decisions(math.MaxInt64, 1)); len(left) > 0 {
			return fmt.Errorf("the site still has %v", left)
		}
		return nil
	})
	listed := stored.Status.OfflineDecisions
	if stored.Status.OfflineDecisionCount != offline || len(listed) != v1alpha1.MaxOfflineDecisions || listed[len(listed)-1].Pod != fmt.Sprint("offline-", offline-1) {
		t.Errorf("%d were counted, and these are listed: %v", stored.Status.OfflineDecisionCount, listed)
	}
}
