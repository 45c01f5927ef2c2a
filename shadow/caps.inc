// Every cap: a number past which mapsan checks less, forgets something or refuses input. After a change, run
// `mapsan explain --caps > docs/caps.md`.
//
// MAPSAN_CAP(name, type, value, the function of caps.h that writes the value,
//            what is capped, the reason, what happens past the cap)

MAPSAN_CAP_GROUP("Input and the launcher")

MAPSAN_CAP(kLongestSuppressionFile, std::size_t, std::size_t{1} << 20, bytes,
           "The size of a suppression file",
           "Each process reads it whole.",
           "The file is refused.")

MAPSAN_CAP(kLongestReport, std::size_t, std::size_t{256} << 20, bytes,
           "The size of a saved report or a baseline",
           "It is parsed in memory.",
           "The file is refused.")

MAPSAN_CAP(kRoomForReport, std::size_t, std::size_t{64} << 20, bytes,
           "The memory that the entries of a saved report may take, beyond twice its size",
           "No report of mapsan's needs more, but a file of nearly empty entries would.",
           "The file is refused.")

MAPSAN_CAP(kMostSarifResults, std::size_t, 25'000, number,
           "The results in a SARIF file",
           "GitHub refuses a file that has more.",
           "The least severe are left out, and the file says so. The JSON report has all.")

MAPSAN_CAP(kDeepestReport, int, 16, number,
           "The levels of nesting in a saved report",
           "Deeper nesting could overflow the stack.",
           "The file is refused.")

MAPSAN_CAP(kMostPipedBytes, std::size_t, std::size_t{64} << 20, bytes,
           "The suppressions and baselines that come from pipes",
           "They share the channel to the launcher with the records.",
           "The input is refused. Use files instead.")

MAPSAN_CAP(kMostVirtualDevices, int, 16, number,
           "The number of virtual devices",
           "Each has a copy of every declare-target variable.",
           "The option is refused.")

MAPSAN_CAP(kMostRecords, std::uint32_t, 1U << 18, number,
           "The distinct records of one run",
           "The channel to the launcher has a fixed size.",
           "Processes print their findings themselves, and the summary says that records are "
           "missing.")

MAPSAN_CAP(kMostRecordBytes, std::uint64_t, 1U << 27, bytes,
           "The size of those records together",
           "The channel to the launcher has a fixed size.",
           "Processes print their findings themselves, and the summary says that records are "
           "missing.")

MAPSAN_CAP(kWaitForOrphans, std::chrono::seconds, 3, duration,
           "The wait for child processes that outlive the program",
           "A server would never end.",
           "The child is listed as unchecked.")

MAPSAN_CAP(kWaitForLastReport, std::chrono::seconds, 10, duration,
           "The time that a dying process has to report its crash and its queued accesses",
           "The process must still die of its own signal.",
           "Those are lost.")

MAPSAN_CAP(kAttemptsAtLastReport, int, 20, number,
           "The attempts at that report",
           "An attempt fails if a thread holds one of mapsan's locks.",
           "The crash and the queued accesses are lost.")

MAPSAN_CAP_GROUP("Mappings and their storage")

MAPSAN_CAP(kMostDevices, std::size_t, 256, number,
           "The device numbers for which mapsan looks for a driver",
           "The table of devices is read without a lock, so it has a fixed size.",
           "A device with a higher number is checked without its driver.")

MAPSAN_CAP(kFreedDeviceBlocks, std::size_t, 4096, number,
           "The freed device blocks that are remembered",
           "Memory must not grow with the length of the run.",
           "`use-after-free` and `invalid-free` are missed for older blocks.")

MAPSAN_CAP(kFarthestOverrun, std::size_t, std::size_t{1} << 20, bytes,
           "How far past the end of its block a section may begin",
           "A section that is further away may belong to another object.",
           "The section is not held against that block.")

MAPSAN_CAP(kNeighboursWithSameBase, int, 8, number,
           "The mappings on each side of an item that are searched for members of the same "
           "struct",
           "All elements of an array of structs share one base address.",
           "Members that lie further away are not compared with the item.")

MAPSAN_CAP(kWalksForFrame, std::uint32_t, 16, number,
           "The walks of the stack that look for the function of a mapped local variable",
           "Walking the stack is slow.",
           "A function counts as returned only once its return address is overwritten.")

MAPSAN_CAP(kMostKernelParameters, std::size_t, 8192, number,
           "The parameters that mapsan passes on to a kernel of LLVM's CPU device, where the "
           "runtime calls it directly",
           "mapsan repeats the call with a list of a fixed length.",
           "Further parameters do not reach the kernel.")

MAPSAN_CAP(kInstructionsOfKernel, int, 20'000, number,
           "The instructions that are read to see whether a kernel follows a pointer",
           "A kernel can have very many paths.",
           "The kernel is taken to follow the pointer, so `unmapped-pointer` may warn "
           "needlessly.")

MAPSAN_CAP(kCallsOfKernel, std::size_t, 8, number,
           "The nested calls into which that pointer is followed",
           "A function may be recursive.",
           "The kernel is taken to follow the pointer, so `unmapped-pointer` may warn "
           "needlessly.")

MAPSAN_CAP(kWaitForHostThreads, std::chrono::seconds, 10, duration,
           "The wait of a kernel on the virtual device that uses declare-target variables, until the other host threads wait too",
           "A host thread may be polling for the end of the kernel.",
           "This kernel and later ones run beside those threads, which would use the device's values of "
           "the variables. The summary says so, and `--strict` fails.")

MAPSAN_CAP(kKernelInstructionsRead, std::size_t, 200'000, number,
           "The instructions of a kernel on the virtual device that are read to find the declare-target variables that it uses",
           "Reading them delays the kernel's first run.",
           "All those variables change places with their device copies at each kernel, which is slower.")

MAPSAN_CAP(kBaseNearEnd, std::size_t, 256, bytes,
           "The distance from an end of a declare-target variable at which an address in such code is understood",
           "The compiler adds the constant parts of subscripts to the address of an array.",
           "All those variables change places with their device copies at that kernel, which is slower.")

MAPSAN_CAP(kShiftOfAddress, std::size_t, std::size_t{64} << 10, bytes,
           "The distance from such an address, if it is more than their own size, at which further variables count as used",
           "The time of a kernel must not grow with the variables that it does not use.",
           "If a subscript with a larger constant moves an array's address just to an end of another "
           "variable, or near another such address, the kernel works on the host's values of the array.")

MAPSAN_CAP_GROUP("Names")

MAPSAN_CAP(kNamedAddressSets, std::size_t, 8, number,
           "The sets of addresses for which the items of a GCC construct are named anew",
           "Searching the debug information is slow.",
           "Sections are no longer given in numbers.")

MAPSAN_CAP(kVariablesSearched, int, 4096, number,
           "The variables and members that are searched for those names",
           "Linked structures can be very large.",
           "An item is left without its name.")

MAPSAN_CAP(kDeepestName, int, 6, number,
           "The steps from a variable to the storage that is named after it",
           "Linked structures can have cycles.",
           "An item is left without its name.")

MAPSAN_CAP_GROUP("Missing waits")

MAPSAN_CAP(kExaminedRuns, int, 8, number,
           "The runs of each directive at which level `map` finds out what a kernel changes",
           "These runs are copied and compared, and cannot overlap with others.",
           "Later runs are taken to change the same bytes, which gives warnings only. "
           "The other levels have no such cap, and `--exhaustive` lifts it.")

MAPSAN_CAP(kLargestExaminedSection, std::size_t, std::size_t{16} << 20, bytes,
           "The size of a section in which level `map` finds that out",
           "The section is copied before the kernel.",
           "Races between kernels on that section are missed.")

MAPSAN_CAP(kRememberedConstructs, std::size_t, 512, number,
           "The constructs that are remembered until something waits for them",
           "Each new construct is compared with all of them.",
           "Races with older constructs are missed.")

MAPSAN_CAP(kComparedItems, std::size_t, 128, number,
           "The items of each construct that are compared",
           "A mapper or a strided section can make millions of items.",
           "Races on further items are missed.")

MAPSAN_CAP(kFreedHostBlocks, int, 4096, number,
           "The host blocks that are remembered as freed after a `nowait` construct",
           "Each such `free` takes a lock.",
           "`pending-transfer` is missed for blocks that are freed later.")

MAPSAN_CAP(kTracedFrees, int, 64, number,
           "Of those blocks, the ones whose `free` always gets a call stack",
           "Walking the stack is slow.",
           "A finding may name only the direct caller of `free`.")

MAPSAN_CAP(kWaitForEarlierConstructs, std::chrono::seconds, 2, duration,
           "The wait of a construct for earlier constructs on the same storage",
           "A kernel may itself be waiting for the host.",
           "The construct runs at once, and its directive is not held up again. Some races may "
           "be missed.")

MAPSAN_CAP(kWaitForIdleDevice, std::chrono::seconds, 2, duration,
           "The wait for `nowait` constructs to finish at exit",
           "A kernel may itself be waiting for the host.",
           "The program goes on, and the runtime may crash as it does without mapsan.")

MAPSAN_CAP(kWaitForNowaitConstruct, std::chrono::seconds, 10, duration,
           "The wait of a thread for the `nowait` construct that it has created, at level "
           "`access`",
           "A kernel may itself be waiting for the host.",
           "The host's reads and writes before its own wait are not seen for that directive.")

MAPSAN_CAP(kWaitWhileNothingRuns, std::chrono::milliseconds, 250, duration,
           "Any of these three waits while no construct is running",
           "The runtime may have no thread to spare.",
           "The wait ends as if its time were up.")

MAPSAN_CAP(kMostConstructsAhead, int, 64, number,
           "The constructs that have yet to start, and that another construct waits for",
           "They are searched again and again during the wait.",
           "The construct does not wait for the others, so it may stay unknown which of them "
           "changes what.")

MAPSAN_CAP(kMostHeldUp, int, 3, number,
           "The `nowait` constructs that wait for such constructs at the same time",
           "The runtime has only a few threads for `nowait` constructs, and the earlier "
           "constructs need one too.",
           "The construct does not wait for the others, so it may stay unknown which of them "
           "changes what.")

MAPSAN_CAP_GROUP("The exact check")

MAPSAN_CAP(kMostCauses, std::uint16_t, 65534, number,
           "The distinct stores, and the distinct copies of stale or unset data, that are told apart",
           "Each stale word keeps the number of its cause, in two bytes.",
           "A finding names no store, a copy counts as a use, and the summary says so.")

MAPSAN_CAP(kDeviceAddresses, std::size_t, std::size_t{4} << 40, bytes,
           "The addresses for device memory, of which a block takes up to 32 times its size",
           "The gaps between the blocks show an access that is out of bounds.",
           "Further blocks have no bounds and do not start unset, and the summary says so.")

MAPSAN_CAP(kFreedSlots, std::size_t, 256, number,
           "The freed device blocks of each size whose addresses are not used again",
           "Memory must not grow with the length of the run.",
           "An access to the oldest of them is taken for one to the new block there.")

MAPSAN_CAP(kFreedSlotBytes, std::size_t, std::size_t{1} << 20, bytes,
           "The bytes of those blocks together, if they are more than two",
           "Memory must not grow with the length of the run.",
           "An access to the oldest of them is taken for one to the new block there.")

MAPSAN_CAP(kIterationsOfKernel, std::uint64_t, std::uint64_t{1} << 30, number,
           "The iterations and barriers of one kernel, or of kernels that overlap in time, that are sure to be checked for races",
           "Each gets a number of 31 bits, and at least half of those numbers are free when a kernel starts alone.",
           "Later races are missed, and the summary says so.")

MAPSAN_CAP(kThreadsOfKernel, unsigned, 4096, number,
           "The teams of a kernel that run at once, and the threads of each team, that are checked for races",
           "A thread's number has 12 bits for each.",
           "The accesses of the others are not compared, and the summary says so.")

MAPSAN_CAP(kInterruptingAccesses, std::size_t, 32, number,
           "The separate stretches of mapped data that a signal handler uses while it interrupts mapsan",
           "They have to wait until mapsan has finished on that thread.",
           "The others are not checked, and the summary says so.")

MAPSAN_CAP(kRebuiltFunctions, std::size_t, std::size_t{1} << 16, number,
           "The places that have shown themselves to be rebuilt",
           "Signal handlers add to their table, so it has a fixed size.",
           "A construct in a further function counts as not rebuilt.")

MAPSAN_CAP_GROUP("Comparing contents")

MAPSAN_CAP(kBytesSearchedForPointers, std::size_t, 1024, bytes,
           "The start of a mapping that is searched for host pointers",
           "Each word is looked up before the kernel.",
           "Host pointers in the rest are missed.")

MAPSAN_CAP(kMostStaleArrays, std::size_t, 8192, number,
           "The arrays that were unmapped with changes, and that level `data` follows at a time",
           "Each has a mark for every byte.",
           "It is missed if a further array goes to MPI or to a file.")

MAPSAN_CAP_GROUP("MPI and files")

MAPSAN_CAP(kMostDatatypePieces, std::size_t, 1 << 20, number,
           "The pieces of a buffer with a derived MPI type",
           "Each piece is listed and checked.",
           "The call is listed as unchecked.")

MAPSAN_CAP(kPostponedBuffers, std::size_t, 64, number,
           "The buffers that a signal handler reads or writes while it interrupts the allocator or mapsan",
           "They are checked afterwards, and a signal handler cannot allocate memory.",
           "The others are not checked, and the summary says so.")

MAPSAN_CAP_GROUP("Level access for a program that is not rebuilt")

MAPSAN_CAP(kEdgesOfClosedPages, int, 12'000, number,
           "The places at which a closed page lies next to an open one",
           "Each takes up to two memory mappings, of which a process has only so many.",
           "Further pages of the host stay open, and the summary says so.")

MAPSAN_CAP(kClosedHostAddresses, std::size_t, std::size_t{1} << 40, bytes,
           "The host's addresses, in whole gigabytes, in which pages are closed",
           "The bytes of those pages are moved to addresses that are reserved beforehand.",
           "Further pages of the host stay open, and the summary says so.")

MAPSAN_CAP(kLongestHeldBuffer, std::size_t, std::size_t{64} << 30, bytes,
           "The part of a buffer for MPI or for the operating system whose pages are opened",
           "A call may be given a wild length, and each page is counted.",
           "The call fails if it goes on into a closed page.")

MAPSAN_CAP(kTrappedInstructions, std::size_t, 100'000, number,
           "The distinct instructions that have met a closed page",
           "A signal handler describes them, and cannot allocate memory.",
           "A further instruction has its page opened, and the summary says so.")

MAPSAN_CAP(kCopiedCodeBytes, std::size_t, std::size_t{256} << 20, bytes,
           "The copies of the code around those instructions",
           "A signal handler makes them, in executable memory that is reserved beforehand.",
           "A further instruction has its page opened, and the summary says so.")

MAPSAN_CAP(kArraysWithNotedWrites, std::size_t, 4096, number,
           "The arrays of which the operating system notes the written pages",
           "Each takes up to two memory mappings, of which a process has only so many.",
           "Further arrays are compared whole, which is slower. Nothing is missed.")

MAPSAN_CAP(kQueuedAccesses, std::size_t, 256, number,
           "The faulty accesses that are kept from one construct to the next",
           "A signal handler cannot allocate memory.",
           "Further accesses are not reported.")

MAPSAN_CAP(kSmallBlocksWithOwnPage, int, 65'536, number,
           "The heap blocks under 4 KiB that have a page of their own at a time",
           "A program may have millions of small blocks.",
           "A small block shares its page, and only watchpoints see reads of it.")

MAPSAN_CAP(kSmallBlocksOfOneCaller, int, 16'384, number,
           "Those blocks in a row from one place in the program, if none of them is mapped",
           "A place whose blocks are never mapped should not be slowed down.",
           "A small block shares its page, and only watchpoints see reads of it.")

MAPSAN_CAP(kWatchpoints, std::size_t, 4, number,
           "The bytes that watchpoints watch at a time",
           "The processor has no more.",
           "Reads of other bytes are missed where pages cannot be closed.")

MAPSAN_CAP(kWatchedBytesOfArray, std::size_t, 4, number,
           "The watched bytes of one array: the first and the last stale byte, and two between them",
           "The few watchpoints are shared among the arrays.",
           "Reads of other bytes are missed where pages cannot be closed.")

MAPSAN_CAP(kIgnoredWatchpointHits, int, 64, number,
           "The accesses to a watched byte that are passed over as harmless",
           "Each trapped access takes many microseconds.",
           "The byte is no longer watched.")

MAPSAN_CAP(kInstructionsAfterRead, int, 48, number,
           "The instructions that are read to see what becomes of a stale value",
           "They are decoded in a signal handler.",
           "The value counts as copied.")

MAPSAN_CAP(kWatchedHostPointers, std::size_t, 4, number,
           "The host pointers that are watched to prove that a kernel follows them",
           "Each needs a watchpoint.",
           "Further pointers are not proven to be followed.")

MAPSAN_CAP(kUnmappedCopies, std::size_t, 4096, number,
           "The unmapped device copies that are remembered",
           "Memory must not grow with the length of the run.",
           "A use of an older copy cannot be traced to its mapping.")

MAPSAN_CAP(kInstructionsAfterUnsetLoad, int, 400, number,
           "The instructions through which a loaded unset value is followed",
           "They are decoded in a signal handler.",
           "The use of the value is not proven, so the load gets no error.")

MAPSAN_CAP(kBranchesAfterUnsetLoad, std::size_t, 16, number,
           "The branches that may be waiting to be followed meanwhile",
           "A signal handler cannot allocate memory.",
           "Further branches are not followed.")

MAPSAN_CAP_GROUP("GPUs")

MAPSAN_CAP(kCanaryBytes, std::size_t, 256, bytes,
           "The length of the canary after a section",
           "Each of the runtime's blocks is made that much longer.",
           "Writes that land further away are missed.")

MAPSAN_CAP(kMarkedMappings, std::size_t, 256, number,
           "The mappings that have a canary or poison at a time",
           "Writing and reading the markers takes calls of the driver.",
           "Overruns and unset data in further mappings are missed.")

MAPSAN_CAP(kPoisonedBytes, std::size_t, std::size_t{16} << 20, bytes,
           "The end of an unset device copy that is filled with poison",
           "The poison has to be copied to the GPU.",
           "Unset data before that part is missed.")

MAPSAN_CAP_GROUP("Transfers, the timeline and the trace")

MAPSAN_CAP(kRememberedCopies, std::size_t, std::size_t{1} << 18, number,
           "The copies, and the mappings, that are remembered in order to find repeats",
           "Memory must not grow with the length of the run.",
           "All are forgotten, so some repeats get no note.")

MAPSAN_CAP(kUnusedCopiesOfMapping, std::size_t, 64, number,
           "The copies into one mapping that are remembered until a kernel uses them",
           "Each new copy is compared with all of them.",
           "Further copies are not found to be unused.")

MAPSAN_CAP(kTransferRows, std::size_t, 20'000, number,
           "The rows of the table of transfers for each process",
           "Each row takes records in the channel to the launcher.",
           "Further copies are left out of the table.")

MAPSAN_CAP(kTimelineSteps, std::size_t, 20'000, number,
           "The distinct steps of the timeline for each process",
           "Each step takes a record in the channel to the launcher.",
           "Further steps are left out.")

MAPSAN_CAP(kTracedConstructs, std::size_t, 20'000, number,
           "The distinct constructs that `--trace` remembers in order to leave out repeats",
           "Memory must not grow with the length of the run.",
           "All are forgotten, so repeats are printed again.")
