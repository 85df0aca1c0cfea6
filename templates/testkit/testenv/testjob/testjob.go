// Package testjob runs a scheduled job when a test says so. The job's schedule is not followed.
package testjob

import (
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/testkit/testenv/testlease"
	"github.com/resgen/resgen/templates/worker/job"
)

// Job is one of the service's jobs.
type Job struct {
	env    *testenv.Env
	job    *job.Job
	worker *testlease.Worker
}

// New stops the service from running the job by itself, so that the test controls it. Call it before the service runs.
func New(env *testenv.Env, svc *service.Service, store *sqlstore.Store, j *job.Job) *Job {
	return &Job{env: env, job: j, worker: testlease.New(env, svc, store, j)}
}

// Run makes one attempt, and returns the handler's error. After a failure, the next call retries the same run.
func (j *Job) Run() error {
	j.env.Helper()
	return j.attempt(false)
}

// RunTwice makes two attempts at one run, as when a replica dies before it has recorded its success.
// Both attempts have the same due time and the same idempotency keys.
func (j *Job) RunTwice() error {
	j.env.Helper()
	if err := j.attempt(true); err != nil {
		return err
	}
	return j.attempt(false)
}

func (j *Job) attempt(loseSuccess bool) error {
	j.env.Helper()
	if err := j.job.Trigger(j.env.Context()); err != nil {
		j.env.Fatal(err)
	}
	return j.worker.Attempt("resgen_jobs", loseSuccess)
}
