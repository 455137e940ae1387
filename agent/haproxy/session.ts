import { connect, type Socket } from "node:net";
import type { Command } from "../../shared/haproxy/plan/commands.ts";

const PROMPT = "\n> ";
const LONGEST_SILENCE_MS = 30_000;

/** One connection to HAProxy's Runtime API. Connecting is slower than most commands, so an update shares one. */
export class Session {
  /** Opened by the first command. */
  #socket: Socket | undefined;
  /** The answers that no call has taken yet. The first is to the `prompt` command. */
  readonly #replies: string[] = [];
  #rest = "";
  #fault: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(readonly path: string) {}

  /** Sends the commands in one go, and returns each one's reply. A failed command does not stop the later ones. */
  async ask(commands: readonly Pick<Command, "line" | "payload">[]): Promise<string[]> {
    const lines = commands.map(({ line, payload }) => (payload ? `${line} <<\n${payload.trim()}\n\n` : `${line}\n`));
    const greeting = this.#socket ? [] : ["prompt\n"];
    const expected = greeting.length + lines.length;
    this.#socket ??= this.#open();
    this.#socket.write([...greeting, ...lines].join(""));
    while (this.#replies.length < expected) {
      if (this.#fault) throw this.#fault;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    const replies = this.#replies.splice(0).slice(greeting.length);
    if (replies.length > lines.length || this.#rest) throw new Error("HAProxy answered more than it was asked");
    // Each line of a payload is prompted for with a plus sign.
    return replies.map((reply) => reply.replace(/^(\s*\+ )+/, "").trim());
  }

  close(): void {
    this.#socket?.destroy();
  }

  #open(): Socket {
    return connect(this.path)
      .setEncoding("utf8")
      .setTimeout(LONGEST_SILENCE_MS, () => this.#socket?.destroy(new Error(`no answer from ${this.path}`)))
      .on("data", (text: string) => this.#receive(text))
      .on("error", (error) => this.#fail(error))
      .on("close", () => this.#fail(new Error("HAProxy hung up before it had answered every command")));
  }

  #receive(text: string): void {
    const parts = (this.#rest + text).split(PROMPT);
    this.#rest = parts.pop() ?? "";
    for (const reply of parts) this.#replies.push(reply);
    this.#wake?.();
  }

  #fail(error: Error): void {
    this.#fault ??= error;
    this.#wake?.();
  }
}
