package gate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;create

func (r *Runner) runJob(ctx context.Context, request Request, _ *run) (Result, error) {
	name, job := jobName(request), &batchv1.Job{}
	switch err := r.live.Get(ctx, client.ObjectKey{Namespace: request.Release.Namespace, Name: name}, job); {
	case apierrors.IsNotFound(err):
		return r.createJob(ctx, request)
	case err != nil:
		return Result{}, fmt.Errorf("reading the gate's Job: %w", err)
	case !metav1.IsControlledBy(job, request.Release):
		return failed("Job %s is not this release's", name), nil
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return passed("Job %s completed", name), nil
		case condition.Type == batchv1.JobFailed, condition.Type == batchv1.JobFailureTarget:
			return failed("Job %s failed: %s", name, condition.Message), nil
		}
	}
	return pending("Job %s has not finished", name), nil
}

func (r *Runner) createJob(ctx context.Context, request Request) (Result, error) {
	key, cronJob := client.ObjectKey{Namespace: request.Release.Namespace, Name: request.Gate.Job.CronJob}, &batchv1.CronJob{}
	if err := r.live.Get(ctx, key, cronJob); apierrors.IsNotFound(err) {
		return pending("CronJob %s doesn't exist", key.Name), nil
	} else if err != nil {
		return Result{}, fmt.Errorf("reading the gate's CronJob: %w", err)
	}
	job := newJob(request, &cronJob.Spec.JobTemplate)
	if err := r.client.Create(ctx, job); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return pending("Job %s was refused: %v", job.Name, err), nil
	} else if client.IgnoreAlreadyExists(err) != nil {
		return Result{}, fmt.Errorf("creating the gate's Job: %w", err)
	}
	return pending("Job %s has not finished", job.Name), nil
}

func jobName(request Request) string {
	hash := sha256.Sum256([]byte(request.id()))
	return fmt.Sprintf("%s-%x", request.Gate.Job.CronJob, hash[:5])
}

func newJob(request Request, template *batchv1.JobTemplateSpec) *batchv1.Job {
	release := request.Release
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: release.Namespace, Name: jobName(request), Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "GrayRelease", Name: release.Name, UID: release.UID, Controller: new(true),
		}},
	}}
	// The Job is the record of the run: were it cleaned up, it would run again.
	job.Spec.TTLSecondsAfterFinished = nil
	if seconds := int64(math.Ceil(request.timeout().Seconds())); job.Spec.ActiveDeadlineSeconds == nil || *job.Spec.ActiveDeadlineSeconds > seconds {
		job.Spec.ActiveDeadlineSeconds = &seconds
	}
	for i := range job.Spec.Template.Spec.Containers {
		container := &job.Spec.Template.Spec.Containers[i]
		// First, so that the template's own variables can refer to them.
		container.Env = append([]corev1.EnvVar{
			{Name: "USC_RELEASE", Value: release.Name},
			{Name: "USC_STEP", Value: strconv.Itoa(int(request.Step))},
			{Name: "USC_VERSION", Value: request.Version},
			{Name: "USC_TRACE_ID", Value: request.TraceID},
		}, container.Env...)
	}
	return job
}
