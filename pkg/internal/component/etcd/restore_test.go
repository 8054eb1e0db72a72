package etcd

import (
	"testing"
	"time"
)

func TestASecondRestoreOfOneBackupEndsHigher(t *testing.T) {
	const inBackup, writesASecond = 5000, 10_000
	now := time.Now()
	served := restoredRevision(inBackup, now) + 60*writesASecond
	// No host is left that remembers.
	if again := restoredRevision(inBackup, now.Add(time.Minute)); again <= served {
		t.Errorf("got %d, and %d was served", again, served)
	}
	if again := restoredRevision(served, time.Unix(0, 0)); again <= served {
		t.Errorf("with a wrong clock: got %d, and %d was served", again, served)
	}
}
