package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/edge/identity"
)

type issueOptions struct {
	validFor     time.Duration
	revoke       bool
	uscNamespace string
}

func (a *app) edgeCommand() *cobra.Command {
	var o issueOptions
	credentials := &cobra.Command{
		Use:   "credentials SITE",
		Short: "Issue an edge site's credentials, and print them",
		Long: "Issue the credentials with which an edge site's usc-slim connects, and print them. They hold a private key, " +
			"of which the cluster keeps no copy.\n\nEarlier credentials work until the site first connects with these.",
		Example:           "  (umask 077; kubectl usc edge credentials roadside-7 > credentials.pem)",
		ValidArgsFunction: a.completeNames(v1alpha1.GroupVersion.WithKind("EdgeSite")),
	}
	credentials.Flags().DurationVar(&o.validFor, "valid-for", 0, "How long they work, such as 8760h. The default is until they are revoked")
	credentials.Flags().BoolVar(&o.revoke, "revoke-others", false, "Revoke the site's earlier credentials at once")
	credentials.Flags().StringVar(&o.uscNamespace, "usc-namespace", "usc-system", "The namespace that USC is installed in")

	edge := &cobra.Command{Use: "edge", Short: "Set up edge sites", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	edge.AddCommand(a.verb(credentials, 1, 1, func(ctx context.Context, args []string) error { return a.issue(ctx, args[0], o) }))
	return edge
}

func (a *app) issue(ctx context.Context, name string, o issueOptions) error {
	if o.validFor < 0 {
		return errors.New("--valid-for can't be negative")
	}
	published := &corev1.ConfigMap{}
	err := a.client.Get(ctx, client.ObjectKey{Namespace: o.uscNamespace, Name: identity.ConfigMap}, published)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("namespace %s has no edge feed\nSet the chart's edge.enabled, or pass --usc-namespace", o.uscNamespace)
	case err != nil:
		return err
	case published.Data[identity.CertificateKey] == "":
		return errors.New("the controller hasn't published the edge feed's certificate yet; try again once it runs")
	}
	file, credential, err := identity.Issue(name, []byte(published.Data[identity.CertificateKey]), time.Now(), o.validFor)
	if err != nil {
		return err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		site := &v1alpha1.EdgeSite{}
		if err := a.client.Get(ctx, client.ObjectKey{Name: name}, site); err != nil {
			return err
		}
		if o.revoke {
			site.Status.Credentials = nil
		}
		if len(site.Status.Credentials) >= v1alpha1.MaxSiteCredentials {
			return fmt.Errorf("EdgeSite %q has %d credentials, which is the limit; let it connect with the newest, or pass --revoke-others", name, v1alpha1.MaxSiteCredentials)
		}
		site.Status.Credentials = append(site.Status.Credentials, credential)
		return a.client.Status().Update(ctx, site)
	})
	if err != nil {
		return err
	}
	_, err = a.Out.Write(file)
	return err
}
