package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/event"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Registry is an image registry to push to.
type Registry struct {
	// Root has the scheme, the host and any path prefix.
	Root *url.URL
	TLS  spec.MirrorTLS
	// Login is the account to push with. If it is the zero value, the credentials of `docker login` are used, if there are any.
	Login spec.RegistryLogin
	// ReplaceTags lets a push replace the image that a tag has.
	ReplaceTags bool
}

// oneScheme keeps the client from trying plain HTTP on a private address, which would give the login away.
type oneScheme struct {
	http.RoundTripper
	root *url.URL
}

func (o oneScheme) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == o.root.Host {
		request = request.Clone(request.Context())
		request.URL.Scheme = o.root.Scheme
	}
	return o.RoundTripper.RoundTrip(request)
}

// PushImages uploads the first bundle's images under their paths.
func PushImages(ctx context.Context, bundles bundle.Set, to Registry, emit event.Sink) error {
	connection, err := artifact.Transport(to.TLS, false)
	if err != nil {
		return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "cannot use the certificates: " + err.Error(), Next: "Give PEM files, the key with no password."}
	}
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if to.Login != (spec.RegistryLogin{}) {
		login = remote.WithAuth(&authn.Basic{Username: to.Login.User, Password: to.Login.Password})
	}
	images := bundles[0].Images
	names, repositories := make([]string, len(images)), make([]name.Repository, len(images))
	for i, image := range images {
		if repositories[i], err = name.NewRepository(to.Root.Host+strings.TrimRight(to.Root.Path, "/")+"/"+image.Path, name.StrictValidation); err != nil {
			return &fail.Problem{Kind: fail.Usage, ID: "usage", Cause: "--registry: " + err.Error(), Next: "Write it like harbor.example/k8s, in lower case."}
		}
		names[i] = repositories[i].String() + ":" + image.Tag
	}
	if err := requireOwnPlaces(images); err != nil {
		return err
	}
	// A tag that is taken must not keep the other images out.
	taken := make([]string, len(images))
	err = inParallel(ctx, emit, names, func(i int) error {
		err := bundles.Push(ctx, images[i], repositories[i], to.ReplaceTags, login, remote.WithTransport(oneScheme{connection, to.Root}))
		if errors.Is(err, bundle.ErrTagTaken) {
			taken[i], err = names[i], nil
		}
		return pushProblem(to, names[i], err)
	})
	if taken = lists.NonZero(taken); err != nil || len(taken) == 0 {
		return err
	}
	return &fail.Problem{
		Kind: fail.Refused, ID: "tag-taken", Cause: "these tags have another image than the bundle's, and were left as they are", Detail: strings.Join(taken, "\n"),
		Next: "If the bundle's are later builds of the same images, add --replace-tags. Otherwise push under another path prefix.",
	}
}

// requireOwnPlaces refuses two images that would get the same path and tag, since a registry's paths leave out where an image comes from.
func requireOwnPlaces(images []bundle.Image) (errs error) {
	first := map[string]bundle.Image{}
	for _, image := range images {
		place := image.Path + ":" + image.Tag
		if other, taken := first[place]; taken && other.Root.Digest != image.Root.Digest {
			errs = errors.Join(errs, &fail.Problem{
				Kind: fail.Refused, ID: "tag-taken", Cause: fmt.Sprintf("%s and %s differ, and would both be pushed as %s", other.Name, image.Name, place),
				Next: "Name one of them by its digest, and have the bundle made again. Or install with --bundle, which keeps them apart.",
			})
		}
		first[place] = image
	}
	return errs
}

func pushProblem(to Registry, image string, err error) error {
	if err == nil || fail.List(err)[0].ID != "" {
		return err
	}
	failure := artifact.Diagnose(err)
	problem := &fail.Problem{ID: "push-failed", Cause: "cannot push to " + to.Root.Host}
	if refusal, answered := errors.AsType[*transport.Error](err); answered {
		failure = artifact.StatusFailure(refusal.StatusCode)
		if failure.Reason != artifact.NeedsLogin {
			problem.Cause, failure.Text = "cannot push "+image, err.Error()
		}
	}
	problem.Detail, problem.Next = failure.Text, pushAdvice(failure)
	return problem
}

func pushAdvice(failure *artifact.Failure) string {
	switch failure.Reason {
	case artifact.NeedsLogin:
		return "Give --username and --password-file of an account that may push. In Harbor, the project has to exist."
	case artifact.BadTLS:
		fault, _ := artifact.TLSFaultIn(failure.Text)
		return "The registry " + fault.Cause + ". " + cmp.Or(map[artifact.TLSFault]string{
			artifact.UnknownCA:     "Give the CA that signed it with --ca.",
			artifact.ClientRefused: "Give a valid one with --cert and --key.",
			artifact.PlainHTTP:     "Correct the port in --registry, or write http:// before it.",
			artifact.OtherTLS:      "Check the port in --registry, and --ca, --cert and --key. If they are right, show this message to its admin.",
		}[fault], fault.Next)
	}
	return "Check --registry, then run the same command again."
}

// WriteFiles lays the first bundle's files out below a folder, as kubespray's files_repo has them.
func WriteFiles(ctx context.Context, bundles bundle.Set, folder string, emit event.Sink) error {
	err := os.MkdirAll(folder, 0o755)
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(folder)
	}
	if err != nil {
		return &fail.Problem{Kind: fail.Usage, ID: "folder-unwritable", Cause: fmt.Sprintf("cannot write into %s: %v", folder, err), Next: "Name a folder that you can write."}
	}
	defer root.Close()
	var names []string
	for _, file := range bundles[0].Files {
		names = append(names, file.Path)
	}
	return inParallel(ctx, emit, names, func(i int) error {
		if file := bundles[0].Files[i]; file.Path == chartsIndex {
			return mergeIndex(bundles, file, root)
		}
		return bundles.Extract(ctx, bundles[0].Files[i], root)
	})
}

const chartsIndex = bundle.ChartsDir + "/index.yaml"

// mergeIndex adds the bundle's charts to the folder's index, so that those of earlier bundles stay in it.
func mergeIndex(bundles bundle.Set, file bundle.File, root *os.Root) error {
	var index, added artifact.Index
	present, _ := root.ReadFile(chartsIndex) // the first push finds none
	content, holds := bundles.Read(file.Blob)
	if !holds && len(present) > 0 {
		return nil
	} else if !holds {
		return bundles.LeftOut(file.String())
	}
	text, err := io.ReadAll(content)
	if err = errors.Join(err, yaml.Unmarshal(text, &added), yaml.Unmarshal(present, &index), root.MkdirAll(bundle.ChartsDir, 0o755)); err != nil {
		return err
	}
	for name, entries := range index.Entries {
		// A file of the same name has just been replaced.
		added.Entries[name] = append(added.Entries[name], lists.Reject(entries, func(old artifact.IndexEntry) bool {
			return slices.ContainsFunc(added.Entries[name], func(entry artifact.IndexEntry) bool { return slices.Equal(entry.URLs, old.URLs) })
		})...)
	}
	if err := root.WriteFile(chartsIndex+".unfinished", render.YAML(added), 0o644); err != nil {
		return err
	}
	return root.Rename(chartsIndex+".unfinished", chartsIndex)
}
