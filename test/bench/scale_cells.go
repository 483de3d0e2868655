package main

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// A cell is a namespace with four services, and the nodes and edge sites that go with them.
const cellNodes, cellPods, cellSites = 10, 10, 2

var cellApps = []string{"pay", "cart", "user", "feed"}

//go:embed scale_service.yaml
var serviceManifests string

const fleetUnitMap = `
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata: {name: china}
spec:
  key: {header: x-user-id}
  units:
    - {name: east, region: east, buckets: ["00-59"], failoverTo: north}
    - {name: north, region: north, buckets: ["60-99"], failoverTo: east}
`

const fleetProfile = `
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata: {name: general}
spec:
  capacity: [{constraints: [{key: instance-type, operator: Equal, value: c8.large}], score: 150}]
`

// cellName and cellIP have the same length in every cell, so one can replace another in a stored object.
func cellName(prefix string, cell int) string { return fmt.Sprintf("%s-z%03d", prefix, cell) }

func cellIP(cell, app int) string {
	return fmt.Sprintf("198.19.%d.%d", 100+cell/25, 100+cell%25*len(cellApps)+app)
}

func serviceOf(app, ip string, pods int) string {
	return strings.NewReplacer("$APP", app, "$IP", ip, "$PODS", fmt.Sprint(pods)).Replace(serviceManifests)
}

// atVersion keeps the name of the service's image.
func atVersion(version string) harness.PodOption {
	return func(template *corev1.PodTemplateSpec) {
		name, _, _ := strings.Cut(template.Spec.Containers[0].Image, ":")
		template.Labels["biz-version"], template.Spec.Containers[0].Image = version, name+":"+version
	}
}

// buildSpecimen has the real programs make the first cell, and release each of its services twice.
func (f *fleet) buildSpecimen() {
	f.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}})
	for i := range cellNodes {
		f.Must(f.Client.Create(f.T.Context(), fullNode(fmt.Sprint(cellName("node", 0), "-", i), i), client.FieldOwner("kubelet")))
	}
	for i := range cellSites {
		f.Create(&v1alpha1.EdgeSite{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(cellName("site", 0), "-", i)}})
	}
	manifests := []string{fleetProfile, fleetUnitMap}
	for i, app := range cellApps {
		manifests = append(manifests, serviceOf(cellName(app, 0), cellIP(0, i), cellPods))
	}
	f.await("the cell is applied", func() error { return f.TryApply(strings.Join(manifests, "---\n")) }) // Its kinds are new.
	for _, version := range []string{"v2", "v3"} {
		f.awaitReady(len(cellApps))
		for _, app := range cellApps {
			f.SetTemplate(cellName(app, 0), atVersion(version))
		}
		for _, app := range cellApps {
			f.awaitParked(cellName(app, 0), version)
			f.Kubectl("usc", "promote", cellName(app, 0))
		}
	}
	f.awaitReady(len(cellApps))
	f.awaitQuiet()

	stored, err := f.etcd().Get(f.T.Context(), "/registry/", etcd.WithPrefix())
	f.Must(err)
	for _, kv := range stored.Kvs {
		key, mark := string(kv.Key), cellName("", 0)
		address := strings.HasPrefix(key, "/registry/ipaddresses/") && strings.Contains(string(kv.Value), mark)
		if address || strings.Contains(key, mark) && !strings.HasPrefix(key, "/registry/events/") {
			f.specimen = append(f.specimen, record{key: key, value: string(kv.Value), ids: identifiers.FindAllIndex(kv.Value, -1)})
		}
	}
}

// record is an object as etcd holds it.
type record struct {
	key, value string
	// ids says where its UIDs and trace-ids are.
	ids [][]int
}

var identifiers = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(00-|id )[0-9a-f]{32}`)

// in returns the record's copy in another cell, with names, addresses and ids of its own.
func (r record) in(cell int, names *strings.Replacer) (key, value string) {
	copied := []byte(names.Replace(r.value))
	for _, id := range r.ids {
		copy(copied[id[0]+3:], fmt.Sprintf("%05x", cell))
	}
	return names.Replace(r.key), string(copied)
}

func (f *fleet) etcd() *etcd.Client {
	c, err := etcd.New(etcd.Config{Endpoints: f.Component(sandbox.Etcd).Addrs("client"), Context: f.T.Context()})
	f.Must(err)
	f.T.Cleanup(func() { _ = c.Close() })
	return c
}

// grow copies the specimen in etcd, as a restore would. The API server would take ten minutes over as many writes.
func (f *fleet) grow(cells int) {
	f.T.Logf("growing to %d cells of %d objects", cells, len(f.specimen))
	programs := []string{sandbox.Controller, sandbox.Scheduler, sandbox.ControllerManager}
	for _, program := range programs {
		f.Component(program).Stop()
	}
	f.kubelets.stop()
	store := f.etcd()
	var copying errgroup.Group
	copying.SetLimit(8)
	for cell := f.cells; cell < cells; cell++ {
		pairs := []string{cellName("", 0), cellName("", cell)}
		for i := range cellApps {
			pairs = append(pairs, cellIP(0, i), cellIP(cell, i))
		}
		copying.Go(func() error {
			names := strings.NewReplacer(pairs...)
			for _, r := range f.specimen {
				key, value := r.in(cell, names)
				if _, err := store.Put(f.T.Context(), key, value); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.Must(copying.Wait())
	f.cells, f.contexts, f.peakMB = cells, cells*len(cellApps), 0

	f.T.Logf("starting USC and the controller manager")
	f.kubelets = f.startKubelets()
	for _, program := range programs {
		f.Must(f.Component(program).Start())
	}
	f.awaitReconciled()
	f.awaitQuiet()
	f.awaitReady(f.contexts)
}

// addBigApp has the real programs make its pods.
func (f *fleet) addBigApp() []Figure {
	f.T.Logf("adding a context of %d pods", bigPods)
	began, before := time.Now(), f.usage(sandbox.Controller)
	f.app, f.pods, f.contexts = bigApp, bigPods, f.contexts+1
	f.Apply(serviceOf(bigApp, "198.19.99.1", bigPods))
	f.await("its pods run", func() error { return harness.Equal(f.kubelets.started.Load() >= bigPods, true) })
	f.awaitQuiet()
	f.awaitReady(f.contexts)
	return []Figure{{Key: "big_rollout_s", Value: time.Since(began).Seconds()}, {Key: "big_rollout_cpu_s", Value: f.usage(sandbox.Controller).cpu - before.cpu}}
}

// awaitReady waits until there are that many contexts, and each is ready with no release under way.
func (f *fleet) awaitReady(contexts int) {
	f.await("all contexts are ready", func() error {
		var list v1alpha1.SchedulingContextList
		f.Must(f.Client.List(f.T.Context(), &list))
		for _, sc := range list.Items {
			if !meta.IsStatusConditionTrue(sc.Status.Conditions, v1alpha1.ConditionReady) || sc.Status.Placement.Pods < cellPods || sc.Status.Placement.Unplaced > 0 {
				time.Sleep(time.Duration(contexts) * time.Millisecond) // A long list is costly.
				return fmt.Errorf("%s/%s has %v", sc.Namespace, sc.Name, sc.Status.Conditions)
			}
		}
		return harness.Equal(len(list.Items), contexts)
	})
}

// awaitParked waits until the release of a version waits for approval, and returns its name.
func (f *fleet) awaitParked(app, version string) (name string) {
	f.await("the release is parked", func() error {
		var list v1alpha1.GrayReleaseList
		f.Must(f.Client.List(f.T.Context(), &list, client.InNamespace(f.Namespace), client.MatchingLabels{v1alpha1.LabelContext: app}))
		for _, release := range list.Items {
			if name = release.Name; release.Spec.Candidate.Version == version {
				return harness.Equal(release.Status.Reason, "AwaitingApproval")
			}
		}
		return fmt.Errorf("%s has no release", version)
	})
	return name
}
