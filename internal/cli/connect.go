package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/explain"
	"github.com/usc-scheduler/usc/internal/version"
)

const dialTimeout = 5 * time.Second

var clusterScoped = []string{
	"UnitMap", "ComputeProfile", "EdgeSite", "Node", "Namespace", "SelfSubjectAccessReview", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
}

// knownKinds maps kinds to resources by the usual plural, which saves every round trip of discovery.
type knownKinds struct{ meta.RESTMapper }

func (knownKinds) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping := &meta.RESTMapping{GroupVersionKind: kind.WithVersion(versions[0]), Scope: meta.RESTScopeNamespace}
	if mapping.Resource, _ = meta.UnsafeGuessKindToResource(mapping.GroupVersionKind); slices.Contains(clusterScoped, kind.Kind) {
		mapping.Scope = meta.RESTScopeRoot
	}
	return mapping, nil
}

func (a *app) addConnectionFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	a.flags.CacheDir = nil
	a.flags.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "context", "kubeconfig"}, flag.Name)
	})
	root.SetUsageTemplate(root.UsageTemplate() + "\nkubectl's other connection flags work too, such as --as and --request-timeout: see \"kubectl options\".\n")
	_ = root.RegisterFlagCompletionFunc("namespace", a.completeNames(corev1.SchemeGroupVersion.WithKind("Namespace"))) // The flags exist.
	_ = root.RegisterFlagCompletionFunc("context", a.completeKubeContexts)
}

func (a *app) addAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

func (a *app) connect() (err error) {
	if a.config, err = a.flags.ToRawKubeConfigLoader().ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return err
	}
	if a.namespace, _, err = a.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	a.config.QPS, a.config.WarningHandler, a.config.UserAgent = -1, a, "kubectl-usc/"+version.String()
	a.config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	a.config.DisableCompression = a.config.DisableCompression || *a.flags.DisableCompression
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	a.client, err = client.NewWithWatch(a.config, client.Options{Mapper: knownKinds{}})
	return err
}

// HandleWarningHeader passes on the API server's warnings.
func (a *app) HandleWarningHeader(_ int, _, text string) { a.warn("%s", text) }

func (a *app) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, given := a.warned.LoadOrStore(text, true); !given {
		a.errOut.line(yellow("Warning: "), plain("%s", text))
		a.errOut.flush()
	}
}

// pasteable makes a command go to the cluster that this one went to, as the same user.
func (a *app) pasteable(command string) string {
	if !strings.HasPrefix(command, "kubectl ") {
		return command
	}
	for _, flag := range []struct{ name, value string }{
		{"kubeconfig", *a.flags.KubeConfig}, {"context", *a.flags.Context}, {"cluster", *a.flags.ClusterName},
		{"server", *a.flags.APIServer}, {"user", *a.flags.AuthInfoName}, {"as", *a.flags.Impersonate},
		{"as-uid", *a.flags.ImpersonateUID},
	} {
		if flag.value != "" {
			command += " --" + flag.name + "=" + explain.Quote(flag.value)
		}
	}
	for _, group := range *a.flags.ImpersonateGroup {
		command += " --as-group=" + explain.Quote(group)
	}
	return command
}

// kubectl returns a command for the user to run next, in their namespace.
func (a *app) kubectl(words ...string) string {
	return a.pasteable(explain.Kubectl(a.namespace, words...))
}

// notServed tells a kind that the cluster doesn't have from an object that it doesn't.
func notServed(err error) bool {
	return apierrors.IsNotFound(err) && (apierrors.HasStatusCause(err, metav1.CauseTypeUnexpectedServerResponse) || strings.Contains(err.Error(), "the server could not find the requested resource"))
}

var (
	contextKind    = v1alpha1.GroupVersion.WithKind("SchedulingContext")
	releaseKind    = v1alpha1.GroupVersion.WithKind("GrayRelease")
	unitMapKind    = v1alpha1.GroupVersion.WithKind("UnitMap")
	profileKind    = v1alpha1.GroupVersion.WithKind("ComputeProfile")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	nodeKind       = corev1.SchemeGroupVersion.WithKind("Node")
)
