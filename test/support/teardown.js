export default async function stopServer() {
  await globalThis.temporalServer?.stop();
}
