package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// API stores objects as an API server does. It has no controllers: a test plays those in Admit and Reconcile.
type API struct {
	*kube.Client
	// Admit sees each object that is created, also in a dry run, and each Eviction. It may change the object, or refuse it.
	Admit func(*kube.Object) error
	// Refuse, if set, sees each request, and may fail it with one of the API's own errors.
	Refuse func(*http.Request) error
	// Reconcile sees each object that a client stores, and may give it a status.
	Reconcile func(*kube.Object)

	mutex   sync.Mutex
	objects map[address]*kube.Object
	made    int
}

type address struct{ resource, namespace, name string }

// NewAPI holds the objects of these lists in YAML.
func NewAPI(lists ...string) *API {
	a := &API{objects: map[address]*kube.Object{}, Admit: func(*kube.Object) error { return nil }, Reconcile: func(*kube.Object) {}}
	config := &rest.Config{Host: "http://api", Transport: a, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
	a.Client, _ = kube.NewClient(config) // this config is valid
	a.Put(lists...)
	return a
}

// Put adds or replaces objects. It panics on bad YAML, which is a test's bug.
func (a *API) Put(lists ...string) {
	var objects []*kube.Object
	if err := yaml.Unmarshal([]byte(strings.Join(lists, "\n")), &objects); err != nil {
		panic(err)
	}
	for _, object := range objects {
		a.store(object)
	}
}

// Edit changes a stored object. It reports whether there is one.
func (a *API) Edit(resource, name string, edit func(*kube.Object)) bool {
	found := a.find(address{resource: resource, name: name})
	for _, object := range found {
		edit(object)
		a.store(object)
	}
	return len(found) > 0
}

// Delete removes a resource's objects of that name.
func (a *API) Delete(resource, name string) {
	a.remove(resource, a.find(address{resource: resource, name: name}))
}

func (a *API) store(object *kube.Object) {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.objects[address{resource.Resource, object.GetNamespace(), object.GetName()}] = object
}

// Names are those of a resource's objects, sorted.
func (a *API) Names(resource string) (names []string) {
	for _, object := range a.find(address{resource: resource}) {
		names = append(names, object.GetName())
	}
	return names
}

// find takes an empty namespace or name for any.
func (a *API) find(at address) (found []*kube.Object) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(a.objects), func(x, y address) int { return strings.Compare(x.name, y.name) }) {
		if key.resource == at.resource && (at.namespace == "" || key.namespace == at.namespace) && (at.name == "" || key.name == at.name) {
			found = append(found, a.objects[key].DeepCopy())
		}
	}
	return found
}

// remove leaves an object that has a finalizer.
func (a *API) remove(resource string, objects []*kube.Object) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, object := range objects {
		key := address{resource, object.GetNamespace(), object.GetName()}
		if delete(a.objects, key); len(object.GetFinalizers()) > 0 {
			object.SetDeletionTimestamp(new(metav1.Now()))
			a.objects[key] = object
		}
	}
}

var resourcePath = regexp.MustCompile(`^/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/(.+))?$`)

// RoundTrip answers a client's request.
func (a *API) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", runtime.ContentTypeJSON)
	answer, err := a.serve(request)
	if refusal, refused := errors.AsType[*apierrors.StatusError](err); refused {
		status := refusal.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		recorder.WriteHeader(int(status.Code))
		answer, err = status, nil
	}
	if err == nil {
		err = json.NewEncoder(recorder).Encode(answer)
	}
	return recorder.Result(), err
}

func (a *API) serve(request *http.Request) (any, error) {
	if a.Refuse != nil {
		if err := a.Refuse(request); err != nil {
			return nil, err
		}
	}
	match := resourcePath.FindStringSubmatch(request.URL.Path)
	if request.URL.Path == "/api" || request.URL.Path == "/apis" {
		return map[string]any{"versions": []string{"v1"}}, nil
	} else if match == nil {
		return a.discover(request.URL.Path), nil
	}
	at := address{match[2], match[1], match[3]}
	found := slices.DeleteFunc(a.find(at), func(object *kube.Object) bool { return !selects(request, object) })
	switch {
	case at.name != "" && len(found) == 0 && !isApply(request) || strings.HasPrefix(match[4], "proxy"):
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: at.resource}, at.name)
	case request.Method == http.MethodGet && at.name == "":
		return listOf(request.URL.Path, at.resource, found), nil
	case request.Method == http.MethodGet:
		return found[0], nil
	case request.Method == http.MethodDelete:
		a.remove(at.resource, found)
		return struct{}{}, nil
	}
	return a.write(request, at, found)
}

func selects(request *http.Request, object *kube.Object) bool {
	query := request.URL.Query()
	byLabel, err := labels.Parse(query.Get("labelSelector"))
	own := fields.Set{"metadata.name": object.GetName(), "spec.nodeName": kube.Text(object.Object, "spec", "nodeName"), "status.phase": kube.Text(object.Object, "status", "phase")}
	return err == nil && byLabel.Matches(labels.Set(object.GetLabels())) && fields.ParseSelectorOrDie(query.Get("fieldSelector")).Matches(own)
}

func (a *API) write(request *http.Request, at address, found []*kube.Object) (any, error) {
	object, err := decode(request, found)
	if err != nil {
		return nil, err
	}
	if object.SetNamespace(at.namespace); object.GetName() == "" {
		a.mutex.Lock()
		a.made++
		object.SetName(fmt.Sprint(object.GetGenerateName(), a.made))
		a.mutex.Unlock()
	}
	if request.Method == http.MethodPost {
		if err := a.Admit(object); err != nil {
			return nil, err
		}
	}
	if object.GetKind() == "Eviction" {
		a.remove(at.resource, found)
	} else if !request.URL.Query().Has("dryRun") {
		a.Reconcile(object)
		a.store(object)
	}
	return object, nil
}
