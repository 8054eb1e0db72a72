package configfile

import (
	"fmt"

	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

// Kubeconfig is a kubeconfig for one server and one user.
func Kubeconfig(name string, server clientv1.Cluster, userName string, user clientv1.AuthInfo) []byte {
	return KubeconfigIn("", name, server, userName, user)
}

// KubeconfigIn is Kubeconfig with the namespace that kubectl uses when none is given.
func KubeconfigIn(namespace, name string, server clientv1.Cluster, userName string, user clientv1.AuthInfo) []byte {
	context := userName + "@" + name
	return render.YAML(render.Sparse(clientv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: context,
		Clusters:  []clientv1.NamedCluster{{Name: name, Cluster: server}},
		AuthInfos: []clientv1.NamedAuthInfo{{Name: userName, AuthInfo: user}},
		Contexts:  []clientv1.NamedContext{{Name: context, Context: clientv1.Context{Cluster: name, AuthInfo: userName, Namespace: namespace}}},
	}))
}

// URL is the API's URL at an address.
func URL(server fmt.Stringer) string { return "https://" + server.String() }

// ReadyURL answers once the API server at an address is ready.
func ReadyURL(server fmt.Stringer) string { return URL(server) + "/readyz" }
