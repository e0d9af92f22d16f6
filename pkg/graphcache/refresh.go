package graphcache

import (
	"context"
	"log/slog"

	"kld/pkg/model"
)

// Committed notes that a state has a new version. It does not block.
func (c *Cache) Committed(name model.StateName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries.Contains(name) {
		c.markDirty(name)
	}
}

// Reconcile notes that any cached state may have a new version. It does not block.
func (c *Cache) Reconcile() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.entries.Keys() {
		c.markDirty(name)
	}
}

// markDirty needs c.mu to be held. One pending wake-up serves any number of states.
func (c *Cache) markDirty(name model.StateName) {
	c.dirty[name] = true
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Run refreshes the states that Committed and Reconcile have named, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}

		c.mu.Lock()
		dirty := c.dirty
		c.dirty = map[model.StateName]bool{}
		c.mu.Unlock()

		for name := range dirty {
			if err := c.refresh(ctx, name); err != nil && ctx.Err() == nil {
				slog.Warn("a graph was not refreshed; its next request will do it", "state", name.String(), "error", err)
			}
		}
	}
}

func (c *Cache) refresh(ctx context.Context, name model.StateName) error {
	head, err := c.loader.Head(ctx, name)
	if err != nil || !head.Exists() {
		return err
	}

	_, err = c.load(ctx, head)
	return err
}
