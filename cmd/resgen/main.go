// Resgen generates Go services that survive slow and failing dependencies. It never picks a timeout, retry count or limit
// without the user's consent.
//
// Run "resgen help" for the commands; docs/reference/commands.md has them on one page.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// delayFirstCollection lets the heap reach 32 MiB, which most runs never do, before garbage is first collected. The usual
// GC percentage is then restored, so that a large project's peak memory stays at twice its live data.
func delayFirstCollection() {
	usual := debug.SetGCPercent(800) // the smallest heap that Go collects is this percentage of 4 MiB
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func main() {
	if os.Getenv("GOGC") == "" {
		delayFirstCollection()
	}
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := c.root().ExecuteContextC(ctx)
	if err != nil {
		return c.fail(cmd, err)
	}
	return exitDone
}
