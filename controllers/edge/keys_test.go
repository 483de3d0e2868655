package edge

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/internal/edge/identity"
)

func TestReplicasShareAKeyAndKeepServingARenamedOne(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "usc-system", Name: secretName}
	secret, published := &corev1.Secret{ObjectMeta: meta}, &corev1.ConfigMap{ObjectMeta: meta}
	cluster := fake.NewClientBuilder().WithObjects(secret, published).Build()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	startReplica := func() (served int, pinned string) {
		replica := &keys{client: cluster, live: cluster, namespace: meta.Namespace}
		must(replica.refresh(t.Context()))
		must(cluster.Get(t.Context(), client.ObjectKeyFromObject(published), published))
		return len(replica.certificates()), published.Data[identity.CertificateKey]
	}

	_, first := startReplica()
	if served, pinned := startReplica(); served != 1 || pinned != first || strings.Contains(pinned, "PRIVATE") {
		t.Fatalf("a second replica serves %d keys, and published %s", served, pinned)
	}
	must(cluster.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
	secret.Data = map[string][]byte{"previous.pem": secret.Data[currentKey]}
	must(cluster.Update(t.Context(), secret))
	if served, pinned := startReplica(); served != 2 || pinned == first {
		t.Errorf("after the rename it serves %d keys, and published %s", served, pinned)
	}
}
