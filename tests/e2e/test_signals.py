"""Each signal reaches the program once, to whichever of the job's processes it is sent."""

import os
import pty
import signal
import subprocess
import sys

from harness import MAPSAN, Case

# Prints each signal that it gets. Real-time signals are queued, so none can hide another.
PRINTS_SIGNALS = """
import os, signal, sys
if sys.argv[1:]: os.setpgid(0, 0)
awaited = {signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
while (number := signal.sigwait(awaited)) != signal.SIGRTMAX: print(int(number), flush=True)
"""
PROGRAM = [sys.executable, "-c", PRINTS_SIGNALS]


class Signals(Case):
    def start(self, *command, **keywords):
        launcher = self.enterContext(subprocess.Popen(
            command, text=True, start_new_session=True, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, **keywords))
        self.addCleanup(launcher.terminate)
        self.assertEqual(launcher.stdout.readline(), "ready\n")
        return launcher

    def arrives(self, launcher, number):
        self.assertEqual(launcher.stdout.readline(), f"{int(number)}\n")

    def nothing_more_arrives(self, launcher):
        # A process takes the signal with the highest number last.
        launcher.send_signal(signal.SIGRTMAX)
        self.assertEqual((launcher.stdout.read(), launcher.wait()), ("", 0))

    def test_to_the_group_and_to_the_launcher(self):
        for launchers in ([MAPSAN], [MAPSAN, MAPSAN]):
            with self.subTest(launchers=len(launchers)):
                launcher = self.start(*launchers, *PROGRAM)
                os.killpg(launcher.pid, signal.SIGTERM)
                self.arrives(launcher, signal.SIGTERM)
                for send in (os.killpg, os.kill, os.killpg, os.killpg, os.kill):
                    send(launcher.pid, signal.SIGRTMIN)
                    self.arrives(launcher, signal.SIGRTMIN)
                self.nothing_more_arrives(launcher)

    def test_to_a_group_that_the_program_has_left(self):
        launcher = self.start(MAPSAN, *PROGRAM, "leaves")
        os.killpg(launcher.pid, signal.SIGTERM)
        self.arrives(launcher, signal.SIGTERM)
        self.nothing_more_arrives(launcher)

    def test_after_the_group_was_stopped_and_the_launcher_continued(self):
        launcher = self.start(MAPSAN, *PROGRAM)
        os.killpg(launcher.pid, signal.SIGSTOP)
        os.waitpid(launcher.pid, os.WUNTRACED)
        launcher.send_signal(signal.SIGCONT)
        launcher.terminate()
        self.arrives(launcher, signal.SIGTERM)
        self.nothing_more_arrives(launcher)

    def test_from_the_terminal(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        name = os.ttyname(terminal)
        launcher = self.start(MAPSAN, *PROGRAM, preexec_fn=lambda: os.open(name, os.O_RDWR))
        os.write(keyboard, b"\x03")
        self.arrives(launcher, signal.SIGINT)
        self.nothing_more_arrives(launcher)
