// Package jobdev lets you trigger a scheduled job under `make run`, without waiting for its schedule.
package jobdev

import (
	"context"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/job"
)

// Input returns a dev.Input that makes the job due now. It ignores the request's headers and body.
func Input(j *job.Job) dev.Input {
	return dev.Input{
		Name: j.Name(), Purpose: "a run of " + j.Name() + " now",
		Send: func(ctx context.Context, _ string, _ map[string]string, _ []byte) error { return j.Trigger(ctx) },
	}
}
