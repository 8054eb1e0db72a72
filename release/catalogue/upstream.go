package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// errAbsent is usual for a tag whose files are still being built.
var errAbsent = errors.New("it is not published")

type upstream struct{ client *http.Client }

func (u upstream) get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := u.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", url, errAbsent)
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, fmt.Errorf("%s: the answer is a web page", url)
	}
	return io.ReadAll(response.Body)
}

var releaseTag = regexp.MustCompile(`(?m)refs/tags/v(\d+\.\d+\.\d+)$`)

// tags asks as git does, which needs no token and has no pages.
func (u upstream) tags(ctx context.Context, repository string) (versions []string, err error) {
	refs, err := u.get(ctx, github+repository+".git/info/refs?service=git-upload-pack")
	for _, match := range releaseTag.FindAllSubmatch(refs, -1) {
		versions = append(versions, string(match[1]))
	}
	if err == nil && len(versions) == 0 {
		err = fmt.Errorf("%s lists no release", repository)
	}
	return versions, err
}

var sumLine = regexp.MustCompile(`(?m)^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?\s*$`)

func (u upstream) checksum(ctx context.Context, p project, version, arch string) (string, error) {
	fill := strings.NewReplacer("{v}", version, "{arch}", arch).Replace
	file := fill(p.file)
	if p.sums == "" {
		content, err := u.get(ctx, file)
		return fmt.Sprintf("sha256:%x", sha256.Sum256(content)), err
	}
	url := strings.ReplaceAll(fill(p.sums), "{}", file)
	sums, err := u.get(ctx, url)
	if err != nil {
		return "", err
	}
	for _, match := range sumLine.FindAllStringSubmatch(string(sums), -1) {
		if match[2] == "" || path.Base(match[2]) == path.Base(file) {
			return "sha256:" + match[1], nil
		}
	}
	return "", fmt.Errorf("%s has no checksum of %s", url, path.Base(file))
}

type chart struct {
	Version    string `json:"version"`
	AppVersion string `json:"appVersion"`
	Digest     string `json:"digest"`
}

// charts are the final releases of one chart.
func (u upstream) charts(ctx context.Context, url, name string) (found []chart, err error) {
	content, err := u.get(ctx, url)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]chart `json:"entries"`
	}
	if err := yaml.Unmarshal(content, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	for _, each := range index.Entries[name] {
		if each.AppVersion = strings.TrimPrefix(each.AppVersion, "v"); isFinal(each.Version) && isFinal(each.AppVersion) && sumLine.MatchString(each.Digest) {
			found = append(found, each)
		}
	}
	if len(found) == 0 {
		err = fmt.Errorf("%s lists no chart %s", url, name)
	}
	return found, err
}
