package main

import (
	"context"

	"kld/internal/testkit/lab"
	"kld/internal/testkit/showcase"
)

// serveConsole applies the edit, so that the estate has a history, and keeps the daemon running until ctx ends.
func (d *demo) serveConsole(ctx context.Context, daemon *lab.Daemon) error {
	d.out.Printf("Applying that edit, and adding the states of a made-up company...")

	if _, err := d.workspace.Run(ctx, "apply", "--auto-approve"); err != nil {
		return err
	}
	company, err := showcase.Load(ctx, daemon)
	if err != nil {
		return err
	}

	d.out.Printf("\nOpen %s/ui/ and sign in with one of these tokens. The estate is default/demo.\n", daemon.URL)
	d.out.Table([]string{"as", "token"}, [][]string{
		{"the operator", lab.OperatorToken},
		{"a viewer of prod", company.Tokens[showcase.Viewer]},
	})
	d.out.Printf("\nCtrl-C stops kld and removes everything.")

	<-ctx.Done()
	return nil
}
