package cli

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/resolve"
	"github.com/kubejet/kubejet/pkg/internal/supply"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

type pushFlags struct {
	registry, folder, ca, certificate, key, user, passwordFile string
	replaceTags                                                bool
}

func (a *app) pushCommand() *cobra.Command {
	var f pushFlags
	command := &cobra.Command{
		Use: "push FILE",
		Args: cobra.MatchAll(arguments, func(*cobra.Command, []string) error {
			if f.registry+f.folder == "" {
				return errors.New("give --registry, --files or both")
			}
			return nil
		}),
		Short: "Fill a registry with a bundle's images, and a folder with its files",
		Long: "Fill a registry with a bundle's images, and a folder with its files, as kubespray's offline scripts would.\n" +
			"With -i, the registry's CA, login and http:// come from the inventory's kubejet_mirrors.",
		Example: "  kubejet bundle push site.tar --registry harbor.example/k8s --username robot\n  kubejet bundle push site.tar --files /srv/www/k8s",
		RunE:    a.onBundle(func(ctx context.Context, set bundle.Set) error { return a.push(ctx, set, f) }),
	}
	set := command.Flags()
	set.StringVar(&f.registry, "registry", "", "its `address`, with any path prefix, and with http:// if it has no TLS")
	set.StringVar(&f.folder, "files", "", "the `folder` that files_repo serves")
	set.BoolVar(&f.replaceTags, "replace-tags", false, "replace the image of a tag that has another")
	set.StringVar(&f.ca, "ca", "", "`file` with the registry's CA")
	set.StringVar(&f.certificate, "cert", "", "`file` with a client certificate")
	set.StringVar(&f.key, "key", "", "`file` with its key")
	set.StringVar(&f.user, "username", "", "the registry's `user`; by default that of docker login")
	set.StringVar(&f.passwordFile, "password-file", "", "`file` with that user's password")
	return command
}

func (a *app) push(ctx context.Context, set bundle.Set, f pushFlags) error {
	var sources struct{ Registry, Files string }
	if f.registry != "" {
		registry, err := a.registry(ctx, f)
		if registry.ReplaceTags = f.replaceTags; err == nil {
			err = supply.PushImages(ctx, set, registry, a.emit)
		}
		if err != nil {
			return err
		}
		sources.Registry = registry.Root.Host + strings.TrimRight(registry.Root.Path, "/")
		a.say("%s holds the bundle's %s.\n", sources.Registry, ui.Count(len(set[0].Images), "image"))
	}
	if f.folder != "" {
		if err := supply.WriteFiles(ctx, set, f.folder, a.emit); err != nil {
			return err
		}
		sources.Files = "https://WHERE-THAT-FOLDER-IS-SERVED"
		a.say("%s holds the bundle's %s.\n", f.folder, ui.Count(len(set[0].Files), "file"))
	}
	a.say("\nAn inventory finds them with:\n%s", render.Template("mirror-variables.yaml", sources))
	return nil
}

func (a *app) registry(ctx context.Context, f pushFlags) (registry supply.Registry, err error) {
	hasScheme := strings.Contains(f.registry, "://")
	if !hasScheme {
		f.registry = "https://" + f.registry
	}
	if registry.Root, err = url.Parse(f.registry); err != nil || registry.Root.Host == "" || registry.Root.User != nil || !strings.HasPrefix(registry.Root.Scheme, "http") {
		return registry, usage("--registry is not a registry's address", "Write it like harbor.example:8443/k8s, with no login in it.")
	}
	if len(a.sources) > 0 {
		inventory, err := a.offlineInventory(ctx)
		if err == nil {
			if !hasScheme && inventory.PlainHTTP(registry.Root.Host) {
				registry.Root.Scheme = "http"
			}
			registry.TLS, registry.Login, err = inventory.Mirror(registry.Root)
		}
		if err != nil {
			return registry, err
		}
	}
	if f.ca != "" {
		registry.TLS.CA, err = readPEM(f.ca)
	}
	if err == nil && f.certificate+f.key != "" {
		registry.TLS.Client, err = readPEM(f.certificate, f.key)
	}
	if err != nil || f.user == "" {
		return registry, err
	}
	if f.passwordFile == "" && !a.interactive() {
		return registry, usage("there is no terminal to ask for the password of "+f.user, "Give --password-file.")
	}
	registry.Login.User = f.user
	registry.Login.Password, err = a.password(ctx, f.passwordFile, true, "Password of "+f.user)
	return registry, err
}

// readPEM joins the files that are named.
func readPEM(paths ...string) (text string, err error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return "", usage(err.Error(), "Check the path.")
		} else if resolve.CleanPEM(content) == "" {
			return "", usage(path+" is not PEM text", "Convert a binary certificate with `openssl x509 -inform der -in FILE`.")
		}
		text += resolve.CleanPEM(content)
	}
	return text, nil
}
