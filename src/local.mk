# Everything in luatop's own process but main, so that the tests link what users run.
libluatop_a_SOURCES =
# What runs in the profiled process, but for its entry points.
libcollector_a_SOURCES =

include src/base/local.mk
include src/os/local.mk
include src/vm/local.mk
include src/holders/local.mk
include src/ring/local.mk
include src/collector/local.mk
include src/profile/local.mk
include src/trace/local.mk
include src/sample/local.mk
include src/analysis/local.mk
include src/export/local.mk
include src/ui/local.mk
include src/session/local.mk
include src/cli/local.mk
