module github.com/usc-scheduler/usc

go 1.26.0
