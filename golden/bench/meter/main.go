//go:build linux

// Meter runs a command, and prints its wall time and CPU time in nanoseconds and its peak memory in KiB.
//
// On Linux, a child's peak memory starts at its parent's size, so a large test binary can't measure the command directly.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	wall, usage := time.Since(start), cmd.ProcessState.SysUsage().(*syscall.Rusage)
	fmt.Println(wall.Nanoseconds(), usage.Utime.Nano()+usage.Stime.Nano(), usage.Maxrss)
}
