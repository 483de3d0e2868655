package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/identity"
	"github.com/usc-scheduler/usc/internal/edge/link"
	"github.com/usc-scheduler/usc/internal/edge/wire"
	"github.com/usc-scheduler/usc/test/edge"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// arrivals stands in for a site's cache, and tells when a context arrives.
type arrivals chan time.Time

func (arrivals) Versions() []uint64                              { return nil }
func (arrivals) LastDecision() uint64                            { return 0 }
func (arrivals) Decisions(uint64, int) ([]*wire.Decision, error) { return nil, nil }
func (arrivals) ForgetDecisions(uint64, uint64) error            { return nil }

func (a arrivals) Apply(update *wire.Update) error {
	if len(update.Put) > 0 {
		select {
		case a <- time.Now():
		default: // Nobody is measuring.
		}
	}
	return nil
}

// benchEdgeFanout connects 1,000 sites to one replica, and one more whose link is stalled. Each has
// usc-slim's own client and a connection of its own, but no disk.
func benchEdgeFanout(b *B) []Figure {
	const sites, changes = 1000, 30
	e := edgeCentre(b, 1)
	defer e.Close()
	e.Create(sampleContext(0))
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	stuck := edge.StartAgent(e, edge.RoundTrip)
	way, arrived := edge.NewLink(e, edge.Replicas(e)[0], edge.RoundTrip), make(arrivals, sites)
	published := &corev1.ConfigMap{}
	e.Must(e.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: identity.ConfigMap}, published))
	for i := range sites {
		credentials := addEdgeSite(e, fmt.Sprint("site-", i), published.Data[identity.CertificateKey])
		client := &link.Link{
			Addresses: []string{way.Addr()}, Timeout: 25 * time.Second, Store: arrived, Log: slog.New(slog.DiscardHandler),
			Credentials: func() (identity.Site, error) { return identity.Parse(credentials) },
		}
		running.Go(func() { client.Run(ctx) })
	}
	var before map[string]string
	e.Eventually("all sites are in step", func() (err error) {
		time.Sleep(time.Second) // The list is long.
		before, err = syncedSites(e)
		return err
	})
	for len(arrived) > 0 {
		<-arrived
	}

	stuck.Link.Stall()
	var all, last []time.Duration
	for change := range changes {
		began := time.Now()
		setEnv(e, 0, fmt.Sprint("env-", change))
		for range sites {
			select {
			case at := <-arrived:
				all = append(all, at.Sub(began))
			case <-time.After(harness.Timeout):
				b.Fatalf("a change didn't reach every site")
			}
		}
		last = append(last, Percentile(all[len(all)-sites:], 100))
		time.Sleep(edge.RoundTrip)
	}
	after, _ := syncedSites(e) // The stuck one isn't.
	written := 0
	for name, version := range before {
		if name != stuck.Site && after[name] != version {
			written++
		}
	}
	return []Figure{
		{Key: "fanout_site_p50_ms", Value: Milliseconds(Percentile(all, 50))},
		{Key: "fanout_p99_ms", Value: Milliseconds(Percentile(last, 99)), Target: AtMost(650)},
		{Key: "fanout_status_writes", Value: float64(written), Target: AtMost(0)},
	}
}

// addEdgeSite does what `kubectl usc edge credentials` does, without a process for each site.
func addEdgeSite(e *harness.Env, name, centre string) []byte {
	site := edge.Grant(name, e.Namespace)
	e.Must(e.Client.Create(e.T.Context(), site))
	file, credential, err := identity.Issue(name, []byte(centre), time.Now(), 0)
	e.Must(err)
	site.Status.Credentials = append(site.Status.Credentials, credential)
	e.Must(e.Client.Status().Update(e.T.Context(), site))
	return file
}

// syncedSites returns each site's resource version, and an error if one isn't Synced.
func syncedSites(e *harness.Env) (versions map[string]string, err error) {
	list, versions := &v1alpha1.EdgeSiteList{}, map[string]string{}
	e.Must(e.Client.List(e.T.Context(), list))
	for _, site := range list.Items {
		if versions[site.Name] = site.ResourceVersion; site.Status.State != v1alpha1.SiteSynced {
			err = fmt.Errorf("%s has the status %+v", site.Name, site.Status)
		}
	}
	return versions, err
}
