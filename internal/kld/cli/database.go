package cli

import (
	"context"
	"os/user"
	"path/filepath"

	"kld/internal/kld/privatepg"
	"kld/pkg/model"
	"kld/pkg/store"
)

// database says where the states are: at url, or else in the private PostgreSQL in dataDir.
type database struct {
	url     string
	dataDir string
}

// cluster starts the private PostgreSQL, or joins one that is running.
// With create, a data directory that holds no database gets a new one.
func (d *database) cluster(create bool) (*privatepg.Cluster, error) {
	dir, err := filepath.Abs(d.dataDir)
	if err != nil {
		return nil, err
	}
	return privatepg.Open(dir, create)
}

// use runs do on the store. A private PostgreSQL that is not running is started for that time.
func (d *database) use(ctx context.Context, do func(*store.Store) error) error {
	url := d.url
	if url == "" {
		cluster, err := d.cluster(false)
		if err != nil {
			return err
		}
		defer cluster.Close()
		url = cluster.URL()
	}

	db, err := store.OpenExisting(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()

	return do(db)
}

// localActor names, for the audit trail, whoever runs a command on the server's side.
func localActor() string {
	account, err := user.Current()
	if err != nil {
		return "local"
	}
	return "local:" + account.Username
}

// chosenStates returns the heads of the named states, or of all if none is named. A deleted state counts.
func chosenStates(ctx context.Context, db *store.Store, names []string) ([]model.Snapshot, error) {
	if len(names) == 0 {
		return db.AllStates(ctx)
	}

	heads := make([]model.Snapshot, len(names))
	for i, text := range names {
		name, err := model.ParseStateName(text)
		if err != nil {
			return nil, err
		}

		head, err := db.Head(ctx, name)
		if err != nil {
			return nil, err
		}
		if head.Number == 0 {
			return nil, head.RequireExists()
		}
		heads[i] = head
	}
	return heads, nil
}
