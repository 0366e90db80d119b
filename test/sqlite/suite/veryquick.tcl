# usage: testfixture veryquick.tcl SOURCE [FILE]
# Runs one file of SQLite's veryquick suite, or lists the suite's files. The name of each test that
# fails goes into the file "failed" at once, so that a later crash cannot hide it. The file
# "finished" shows that the script ran to its end.
lassign $argv source file
set results [pwd]
set argv0 $source/test/veryquick.test
set argv --maxerror=1000000
source $source/test/permutations.test

if {$file eq ""} {
  puts [join [lsort [dict get $testspec(veryquick) -files]] \n]
  exit
}

proc append_line {path line} {
  set channel [open $path a]
  puts $channel $line
  close $channel
}

proc note_failure {args} {
  append_line $::results/failed [regsub -all {\s} [lindex $::TC(fail_list) end] _]
}
trace add variable TC(fail_list) write note_failure

# Many files run each test twice: with connections in several processes, and then in one. Under the
# name unix-excl, SQLite leaves out the first half. That half would stop the file with an error
# under any VFS that owns its database, and the rest of the file would never run. The name chooses
# no VFS.
run_tests unix-excl {*}$testspec(veryquick) -files [list $file]
append_line $results/finished ""
finish_test
