package lab

import "context"

// Save cuts every host's power, keeps the disks as a snapshot, and boots the hosts that were on.
// Snapshots outlast Close: put whatever else one depends on into its name, or drop it when done.
func (s *Site) Save(ctx context.Context, name string) error {
	return s.call(ctx, "site", "save", name)
}

// Load destroys every host, boots those of the snapshot, and returns when each one's sshd answers.
func (s *Site) Load(ctx context.Context, name string) error {
	return s.call(ctx, "site", "load", name)
}

// HasSnapshot reports whether the snapshot exists and was made from the lab as it is built now.
func (s *Site) HasSnapshot(ctx context.Context, name string) bool {
	return s.call(ctx, "site", "has", name) == nil
}

// DropSnapshot deletes the snapshot, if there is one.
func (s *Site) DropSnapshot(ctx context.Context, name string) error {
	return s.call(ctx, "site", "drop", name)
}
