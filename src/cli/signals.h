/* What signals do to a command that can save its work. */
#pragma once

/* SIGUSR1 and a closed log pipe request a stop. So do SIGINT, SIGTERM and SIGHUP once there is work to save;
 * before that, and at a second SIGINT, they end the process. */
void signals_save_and_stop(void);
