// Command measure runs a command, and prints its wall time in seconds and its peak memory in MiB.
// It is a process of its own because Linux counts a parent's memory in its child's peak.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	start := time.Now()
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 { // 1 is for findings.
		log.Fatalf("%v: %v", os.Args[1:], err)
	}
	elapsed, peak := time.Since(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024
	if runtime.GOOS == "darwin" { // It counts bytes, not KiB.
		peak /= 1024
	}
	fmt.Println(elapsed.Seconds(), peak)
}
