import { askMaster } from "./socket.ts";

interface Stream {
  frontend: string;
  /** As `backend/server`. */
  server: string;
}

/** A worker from before a reload, which only the master can reach. `pid` is as HAProxy's container sees it. */
export class OldWorker {
  constructor(
    readonly masterSocket: string,
    readonly pid: number,
  ) {}

  /** Returns how many it chose. They are ended one by one, so that each is logged and counted. */
  async endStreams(isChosen: (stream: Stream) => boolean): Promise<number> {
    const lines = (await this.#ask("show sess")).matchAll(/^(0x\w+): .*? fe=(\S+) be=(\S+) srv=(\S+)/gm);
    const chosen = [...lines].filter(([, , frontend = "", backend, name]) =>
      isChosen({ frontend, server: `${backend}/${name}` }),
    );
    for (const [, id] of chosen) await this.#ask(`shutdown session ${id}`);
    return chosen.length;
  }

  /** Closes its idle connections too, which have no stream. The command is worker.lua's. */
  async exit(): Promise<void> {
    await this.#ask("exit-worker");
  }

  /** One that is just ending answers nothing. */
  #ask(line: string): Promise<string> {
    return askMaster(this.masterSocket, `@!${this.pid} ${line}`).catch(() => "");
  }
}
