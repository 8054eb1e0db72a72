// Package kube talks to the API server through a connection that someone else dials.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
)

// Manager is kubejet's name in server-side apply.
const Manager = "kubejet"

// ServerName is in every API server certificate that kubeadm issues.
const ServerName = "kubernetes"

// Client is an administrator's client.
type Client struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
	// CA is the cluster's root certificate.
	CA []byte
	// certificate is the one that it shows, in PEM.
	certificate []byte
	// Config is for libraries that make clients of their own. They all share this client's connection.
	Config *rest.Config

	// kinds has a metav1.APIResource for each kind that Learn has met.
	kinds sync.Map
	// listing holds the lists of pods that are under way.
	listing singleflight.Group
}

// Access makes the client on first use, since a new cluster has no credentials until midway through the run.
type Access struct {
	Dial       func(context.Context) (net.Conn, error)
	Kubeconfig func(context.Context) ([]byte, error)

	mutex  sync.Mutex
	client *Client
}

// Client returns the one client of this run.
func (a *Access) Client(ctx context.Context) (*Client, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.client != nil {
		return a.client, nil
	}
	kubeconfig, err := a.Kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	a.client, err = a.connect(kubeconfig)
	return a.client, err
}

func (a *Access) connect(kubeconfig []byte) (*Client, error) {
	tls, err := Credentials(kubeconfig)
	if err != nil {
		return nil, err
	}
	return NewClient(&rest.Config{
		Host:            "https://" + ServerName,
		TLSClientConfig: tls,
		UserAgent:       Manager,
		QPS:             -1, // the server's own fairness queue is limit enough
		WarningHandler:  rest.NoWarnings{},
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
		Dial:            func(ctx context.Context, _, _ string) (net.Conn, error) { return a.Dial(ctx) },
	})
}

// NewClient makes all its clients share one connection.
func NewClient(config *rest.Config) (*Client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfigAndClient(config, httpClient)
	shared := &rest.Config{Host: config.Host, Transport: httpClient.Transport, QPS: config.QPS, WarningHandler: config.WarningHandler}
	return &Client{Interface: typed, Dynamic: untyped, CA: config.CAData, certificate: config.CertData, Config: shared}, err
}

// Groups are those that the client's certificate puts it in.
func (c *Client) Groups() []string {
	certificates, err := cert.ParseCertsPEM(c.certificate)
	if err != nil {
		return nil
	}
	return certificates[0].Subject.Organization
}

// Access returns an Access that always gives this client.
func (c *Client) Access() *Access { return &Access{client: c} }

// Credentials takes the embedded certificates out of a kubeconfig and nothing else:
// a file from a host must not name programs to run or files to read on the operator's machine.
func Credentials(kubeconfig []byte) (rest.TLSClientConfig, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return rest.TLSClientConfig{}, fmt.Errorf("admin.conf is not a kubeconfig: %w", err)
	}
	if current := config.Contexts[config.CurrentContext]; current != nil {
		cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
		if cluster != nil && user != nil && len(user.ClientKeyData) > 0 {
			return rest.TLSClientConfig{
				CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
			}, nil
		}
	}
	return rest.TLSClientConfig{}, errors.New("admin.conf holds no client certificate")
}

// Transient reports whether the same request may succeed shortly, as when an API server restarts.
// A server that is still starting denies everything until it has read the RBAC rules.
func Transient(err error) bool {
	var transport *url.Error
	return errors.As(err, &transport) || apierrors.IsConflict(err) || apierrors.IsInternalError(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsForbidden(err)
}

// IgnoreNotFound makes deleting what is already gone a success.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
