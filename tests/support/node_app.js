// Runs assets/probe.onnx with onnxruntime-node.
//   node app.js MODEL cpu|cuda [swallow]
// With `swallow`, a provider that cannot be had is passed over in silence, and the model runs on the CPU.
const ort = require("onnxruntime-node");

async function main(model, provider, swallow) {
  const open = (name) => ort.InferenceSession.create(model, { executionProviders: [name] });
  const session = await (swallow ? open(provider).catch(() => open("cpu")) : open(provider));
  console.log("session ready");

  const count = 3 * 8 * 8;
  const values = Float32Array.from({ length: count }, (_, at) => at / count);
  const { y } = await session.run({ x: new ort.Tensor("float32", values, [1, 3, 8, 8]) });
  console.log(`result ${y.data[0].toFixed(4)}`);
}

main(...process.argv.slice(2));
