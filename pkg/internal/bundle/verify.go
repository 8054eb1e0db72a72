package bundle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// This file holds a bundle's content against its index: all of it at once, or each entry when it is first read.

// placedEntry is an entry of the index, and where it lies.
type placedEntry struct {
	Entry
	at span
}

// Verify reads from end to end each bundle that has not been. Before it begins one, it calls announce with words that follow "Verifying".
func (s Set) Verify(ctx context.Context, announce func(what string)) (errs error) {
	for _, each := range s {
		if slices.ContainsFunc(each.entries, func(entry placedEntry) bool { return !each.isSound(entry) }) {
			announce(each.whatIsVerified())
		}
		errs = errors.Join(errs, each.absent, each.verify(ctx))
	}
	return errs
}

// whatIsVerified tells the signature apart from the checksums, which anyone who changes a bundle can write anew.
func (b *Bundle) whatIsVerified() string {
	switch {
	case b.trusted:
		return "the signature and the checksums of " + b.Path
	case b.Signer == "":
		return "only the checksums of " + b.Path + ", which is not signed"
	}
	return "only the checksums of " + b.Path + "; its signature needs --verify-key"
}

func (b *Bundle) verify(ctx context.Context) error {
	errs := lists.InParallel(min(runtime.GOMAXPROCS(0), 4), b.entries, func(entry placedEntry) error { return b.verifyEntry(ctx, entry) })
	return fail.Default(fail.Refused, cmp.Or(context.Cause(ctx), errors.Join(errs...)))
}

func (b *Bundle) isSound(entry placedEntry) bool {
	_, sound := b.sound.Load(entry.at)
	return sound
}

func (b *Bundle) verifyEntry(ctx context.Context, entry placedEntry) error {
	if b.isSound(entry) {
		return nil
	}
	got, err := sum(ctx, b.section(entry.at))
	if err == nil && got == entry.Digest {
		b.sound.Store(entry.at, true)
		return nil
	}
	problem := b.damaged(entry.at, b.describe(entry.Entry)+" does not match its checksum")
	if err != nil {
		problem.Detail = err.Error()
	}
	return problem
}

// checked reads an entry, and verifies it before it gives the first byte.
type checked struct {
	*io.SectionReader
	verify func() error
}

func (c checked) ReadAt(into []byte, offset int64) (int, error) {
	if err := c.verify(); err != nil {
		return 0, err
	}
	return c.SectionReader.ReadAt(into, offset)
}

func (b *Bundle) checkedSection(at span) *io.SectionReader {
	return io.NewSectionReader(checked{b.section(at), sync.OnceValue(func() error {
		entry, _ := lists.Find(b.entries, func(each placedEntry) bool { return each.at == at })
		return b.verifyEntry(context.Background(), entry)
	})}, 0, at.size)
}
