package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/component/containerd"
	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file moves a drained member from Docker or CRI-O to containerd, and back. The old runtime stays installed, with its images.

// backLimit is how long a node may take to run its static pods on another runtime.
const backLimit = 5 * time.Minute

// move is one node's change of runtime.
type move struct {
	converge.Target
	former facts.FormerRuntime
}

// PlanMove is the step that gives a member the runtime that the inventory asks for, or nothing if it has that.
func PlanMove(t converge.Target) step.Plan {
	m := move{t, t.Seen.FormerRuntime()}
	if m.former.Name == "" {
		m.former = facts.FormerRuntime{Name: t.Seen.RuntimeName(), Line: m.kubelet().Line(), Socket: t.Note(spec.SocketAnnotation)}
	}
	switch {
	case !t.ChangesRuntime():
		return nil
	case t.Seen.Pending[spec.RuntimeReturn] || t.ReturnsToRuntime() && !t.Seen.Pending[spec.RuntimeMove]:
		return m.back()
	}
	return m.toContainerd().Plan(t)
}

func (m move) kubelet() spec.Version {
	version, _ := spec.ParseVersion(m.Seen.Programs["kubelet"].Version) // one that does not tell is taken to have the cluster's
	return cmp.Or(version, m.Cluster.Version)
}

func (m move) do(ctx context.Context, job *step.Job, verb string, stdin io.Reader, args ...string) error {
	return job.Patient(converge.DownloadPatience).DoScript(ctx, "move-runtime", stdin, append([]string{m.BinDir, verb, m.former.Name}, args...)...)
}

// toContainerd is one part, so that containerd's files and the kubelet's change and are put back together.
func (m move) toContainerd() converge.Part {
	own := containerd.OwnParts(m.Target)
	note := converge.File{Path: spec.MovedFrom, Content: []byte(m.former.String())}
	return converge.Part{
		Name: spec.RuntimeMove, Title: "move from " + m.former.Name + " to containerd", Restarts: "every container on the node", Disrupts: step.Host, Running: true,
		Programs: slices.Concat(own.Tools.Programs, own.Daemon.Programs),
		Files:    slices.Concat(own.Tools.Files, own.Mirrors.Files, own.Daemon.Files, m.kubeletFiles(), []converge.File{note}),
		Try:      func(ctx context.Context, job *step.Job) error { return m.carry(ctx, job, "room") },
		Before:   func(ctx context.Context, job *step.Job) error { return m.carry(ctx, job, "carry") },
		Activate: m.enter, Reactivate: m.resume,
	}
}

// kubeletFiles change in nothing but the runtime. The kubelet may be older than the cluster.
func (m move) kubeletFiles() []converge.File {
	flags, config := m.Seen.KubeletFiles()
	wanted := map[string]string{flags: flagsOnContainerd(m.Seen.Text(flags), m.kubelet()), config: configOnContainerd(m.Seen.Text(config))}
	for path, file := range m.Seen.Files {
		if strings.HasPrefix(path, kubelet.UnitFile) {
			wanted[path] = string(unitOnContainerd(file.Content))
		}
	}
	var files []converge.File
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		files = append(files, fileLike(m.Target, &m.Target, path, wanted[path])...)
	}
	return files
}

// carry takes along the images that any pod of the cluster uses. At a closed site, Docker may hold the only copy.
func (m move) carry(ctx context.Context, job *step.Job, verb string) error {
	// With the API down, an earlier run has saved them.
	if m.Site.API == nil {
		return nil
	}
	names := map[string]bool{artifact.FullName(m.Cluster.Images.Pause): true}
	err := job.Kube(ctx, func(ctx context.Context, client *kube.Client) error {
		pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				if image, valid := artifact.ParseImage(container.Image); valid {
					image.Tag = cmp.Or(image.Tag, "latest")
					names[artifact.FullName(image)] = true
				}
			}
		}
		return nil
	})
	if err == nil {
		err = m.do(ctx, job, verb, strings.NewReader(strings.Join(slices.Sorted(maps.Keys(names)), "\n")+"\n"))
	}
	if !step.Failed(ctx, err) {
		return err
	}
	return &fail.Problem{
		ID: "images-not-carried", Host: m.Name, Cause: "Docker's images cannot be copied for containerd", Detail: err.Error(), Err: err,
		Next: "Make room, as with `docker image prune -a`, which keeps the images in use. Then run the same command again.",
	}
}

func (m move) enter(ctx context.Context, job *step.Job) error {
	err := m.do(ctx, job, "enter", nil, m.Runtime.Snapshotter)
	if err == nil {
		err = m.await(ctx, job, spec.Containerd, spec.CRISocket)
	}
	if err == nil {
		return m.do(ctx, job, "keep", nil, spec.RuntimeMove)
	}
	// The rollback takes crictl away, so the new pods have to go first.
	if step.Failed(ctx, err) && !remote.IsLost(err) {
		return errors.Join(err, m.do(ctx, job, "leave", nil))
	}
	return err
}

// resume starts the old runtime, once the old files are back.
func (m move) resume(ctx context.Context, job *step.Job) error {
	if err := m.do(ctx, job, "return", nil); err != nil {
		return err
	}
	return m.await(ctx, job, m.former.Name, m.former.Socket)
}

// back is a rollback of the move, at any later time.
func (m move) back() step.Plan {
	return step.Plan{{
		Name: spec.RuntimeReturn, Host: m.Name, Title: "move back to " + m.former.Name, Restarts: "every container on the node", Disrupts: step.Host, Opens: true,
		Changes: []step.Change{{Action: step.Update, What: "the files of the kubelet and containerd, to those from before the move"}},
		Resumes: m.Seen.Pending[spec.RuntimeReturn], Provides: m.Conditions(step.Changed),
		Run: func(ctx context.Context, job *step.Job) error {
			job = job.Finishing()
			if err := m.do(ctx, job, "recall", nil, spec.RuntimeReturn); err != nil {
				return err
			}
			if err := m.do(ctx, job, "leave", nil); err != nil {
				return err
			}
			if err := job.DoScript(ctx, "roll-back", nil, spec.RuntimeReturn); err != nil {
				return err
			}
			if err := m.resume(ctx, job); err != nil {
				return err
			}
			return converge.Commit(ctx, job, spec.RuntimeReturn)
		},
	}}
}

// await returns once the node is Ready on the runtime, and then tells kubeadm of its socket.
func (m move) await(ctx context.Context, job *step.Job, runtime, socket string) error {
	if err := kubelet.AwaitUp(ctx, job, m.Target); err != nil {
		return err
	}
	reachesAPI := job.Answers
	if m.ControlPlane {
		reachesAPI = job.Healthy
	}
	err := job.Wait(ctx, "the node to run on "+runtime, backLimit, func(ctx context.Context) error {
		if err := reachesAPI(ctx, configfile.ReadyURL(m.APIEndpoint)); err != nil {
			return err
		}
		return m.isReadyOn(ctx, job, runtime)
	})
	if step.TimedOut(err) {
		return &fail.Problem{ID: "node-not-ready", Cause: err.Error(), Detail: job.Journal(ctx, "kubelet"), Err: err}
	} else if err != nil || socket == "" {
		return err
	}
	return converge.EditNode(ctx, job, m.Name, func(node *corev1.Node) bool {
		// From 1.34 on a Node has no such annotation.
		_, has := node.Annotations[spec.SocketAnnotation]
		if has {
			node.Annotations[spec.SocketAnnotation] = socket
		}
		return has
	})
}

func (m move) isReadyOn(ctx context.Context, job *step.Job, runtime string) error {
	client, err := job.API.Client(ctx)
	if err != nil {
		return err
	}
	object, err := client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if node := probe.Node(object); !node.Reports(runtime) || !node.Ready {
		return fmt.Errorf("its Node reports the runtime %q and the state %q", node.Runtime, node.ReadyMessage)
	}
	return nil
}

// MoveWarnings say what changes for the site's own tools when nodes leave Docker.
func MoveWarnings(s converge.Scope) []*fail.Problem {
	if !slices.ContainsFunc(s.Targets, func(t converge.Target) bool { return t.LeavesRuntime() && t.Seen.RuntimeName() == spec.Docker }) {
		return nil
	}
	return []*fail.Problem{{
		ID: "docker-stops", Cause: "Docker is stopped on these nodes and stays installed. Their pods' logs will be plain lines in /var/log/pods, and no longer JSON",
		Next: "Set your log collector to the CRI format. To move a node back, set container_manager: docker and run `kubejet upgrade`. That works only until the next minor upgrade of Kubernetes.",
	}}
}
