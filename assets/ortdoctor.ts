<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE TS>
<TS version="2.1" sourcelanguage="en">
<context>
<name>ortdoctor</name>
<message>
<source>1 run, {time}</source>
<translation type="unfinished" />
</message>
<message>
<source>1. Add your app in My apps: drop its folder on this window, or press Find my apps.</source>
<translation type="unfinished" />
</message>
<message>
<source>2. Press Move to GPU or Fix. You are told first what will change, and Undo takes it back.</source>
<translation type="unfinished" />
</message>
<message>
<source>3. Press Start, and use the app as always. We watch it, and tell you where it really ran.</source>
<translation type="unfinished" />
</message>
<message>
<source>A change is under way. If you close now it is stopped, and nothing is left half done.</source>
<translation type="unfinished" />
</message>
<message>
<source>A container sees a GPU only if it is started with one.</source>
<translation type="unfinished" />
</message>
<message>
<source>A download did not finish last time</source>
<translation type="unfinished" />
</message>
<message>
<source>A download was not finished: {arrived} of {whole} has arrived.</source>
<translation type="unfinished" />
</message>
<message>
<source>A file or folder cannot be used</source>
<translation type="unfinished" />
</message>
<message>
<source>A file that is needed is missing</source>
<translation type="unfinished" />
</message>
<message>
<source>A fix cannot mend this. Details says what can.</source>
<translation type="unfinished" />
</message>
<message>
<source>A model cannot be run here</source>
<translation type="unfinished" />
</message>
<message>
<source>A model cannot take its input</source>
<translation type="unfinished" />
</message>
<message>
<source>A model could not be loaded</source>
<translation type="unfinished" />
</message>
<message>
<source>A model was built for another computer</source>
<translation type="unfinished" />
</message>
<message>
<source>A model's file is damaged</source>
<translation type="unfinished" />
</message>
<message>
<source>A new test is needed</source>
<translation type="unfinished" />
</message>
<message>
<source>A newer program has set this computer up</source>
<translation type="unfinished" />
</message>
<message>
<source>A part of it stays on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>A part of your system is missing or too old</source>
<translation type="unfinished" />
</message>
<message>
<source>A test is due again</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model gave the right answers there.</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model ran on it and gave the right answers.</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model ran on the CPU and gave the right answers. No GPU is in use.</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model ran on the GPU all the same.</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model ran on your {device} and gave the right answers.</source>
<translation type="unfinished" />
</message>
<message>
<source>A test model ran, but not on a GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Accept and change it</source>
<translation type="unfinished" />
</message>
<message>
<source>Accept and fix</source>
<translation type="unfinished" />
</message>
<message>
<source>Accept and install</source>
<translation type="unfinished" />
</message>
<message>
<source>Accept and move</source>
<translation type="unfinished" />
</message>
<message>
<source>Accept and resume</source>
<translation type="unfinished" />
</message>
<message>
<source>Add a file…</source>
<translation type="unfinished" />
</message>
<message>
<source>Add a folder…</source>
<translation type="unfinished" />
</message>
<message>
<source>Add the app, or explain the message, that you have copied</source>
<translation type="unfinished" />
</message>
<message>
<source>Adding</source>
<translation type="unfinished" />
</message>
<message>
<source>All files</source>
<translation type="unfinished" />
</message>
<message>
<source>All its models will go to your GPU, even if it does not ask for that.</source>
<translation type="unfinished" />
</message>
<message>
<source>All that it needs is here already. We will test that it works.</source>
<translation type="unfinished" />
</message>
<message>
<source>Allow and start</source>
<translation type="unfinished" />
</message>
<message>
<source>Allow {file} to run?</source>
<translation type="unfinished" />
</message>
<message>
<source>Also found</source>
<translation type="unfinished" />
</message>
<message>
<source>An app shows an error</source>
<translation type="unfinished" />
</message>
<message>
<source>Another program is using the files</source>
<translation type="unfinished" />
</message>
<message>
<source>Another way to reach your {device}.</source>
<translation type="unfinished" />
</message>
<message>
<source>As asked</source>
<translation type="unfinished" />
</message>
<message>
<source>Back</source>
<translation type="unfinished" />
</message>
<message>
<source>Back to My apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Being fixed</source>
<translation type="unfinished" />
</message>
<message>
<source>Broken</source>
<translation type="unfinished" />
</message>
<message>
<source>CPU only</source>
<translation type="unfinished" />
</message>
<message>
<source>Can use the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Cancel</source>
<translation type="unfinished" />
</message>
<message>
<source>Change how it starts…</source>
<translation type="unfinished" />
</message>
<message>
<source>Change it</source>
<translation type="unfinished" />
</message>
<message>
<source>Changing the app</source>
<translation type="unfinished" />
</message>
<message>
<source>Check a model</source>
<translation type="unfinished" />
</message>
<message>
<source>Check again</source>
<translation type="unfinished" />
</message>
<message>
<source>Check the app</source>
<translation type="unfinished" />
</message>
<message>
<source>Check the fields above.</source>
<translation type="unfinished" />
</message>
<message>
<source>Check the files</source>
<translation type="unfinished" />
</message>
<message>
<source>Check the model</source>
<translation type="unfinished" />
</message>
<message>
<source>Checking</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose a file…</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose a folder for GPU support</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose a folder…</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose another drive…</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose its file…</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose its folder…</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose the app's folder</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose the file that starts the app</source>
<translation type="unfinished" />
</message>
<message>
<source>Choose the file that you open, or type the command. We will remember it.</source>
<translation type="unfinished" />
</message>
<message>
<source>Click a part to see its evidence</source>
<translation type="unfinished" />
</message>
<message>
<source>Close</source>
<translation type="unfinished" />
</message>
<message>
<source>Command</source>
<translation type="unfinished" />
</message>
<message>
<source>Compare its answers with the right ones</source>
<translation type="unfinished" />
</message>
<message>
<source>Continue on CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Continue on {device}</source>
<translation type="unfinished" />
</message>
<message>
<source>Copied</source>
<translation type="unfinished" />
</message>
<message>
<source>Copy a report on this computer</source>
<translation type="unfinished" />
</message>
<message>
<source>Copy report</source>
<translation type="unfinished" />
</message>
<message>
<source>Copy the message and paste it into this window, to have it explained.</source>
<translation type="unfinished" />
</message>
<message>
<source>Copy this report</source>
<translation type="unfinished" />
</message>
<message>
<source>Could not be loaded</source>
<translation type="unfinished" />
</message>
<message>
<source>Details</source>
<translation type="unfinished" />
</message>
<message>
<source>Dismiss</source>
<translation type="unfinished" />
</message>
<message>
<source>Do without that GPU support?</source>
<translation type="unfinished" />
</message>
<message>
<source>Does not count: {reason}</source>
<translation type="unfinished" />
</message>
<message>
<source>Download</source>
<translation type="unfinished" />
</message>
<message>
<source>Downloading</source>
<translation type="unfinished" />
</message>
<message>
<source>Downloading GPU support</source>
<translation type="unfinished" />
</message>
<message>
<source>Downloading what models need</source>
<translation type="unfinished" />
</message>
<message>
<source>Downloading…</source>
<translation type="unfinished" />
</message>
<message>
<source>Driver</source>
<translation type="unfinished" />
</message>
<message>
<source>Drop its folder, or the file that starts it. We can help only apps that run models with ONNX Runtime.</source>
<translation type="unfinished" />
</message>
<message>
<source>Drop or paste an app's folder, or the file that starts it. We show whether it uses your GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Drop your app here</source>
<translation type="unfinished" />
</message>
<message>
<source>Each file comes from its maker and is checked before use. If you cancel, what has arrived is kept.</source>
<translation type="unfinished" />
</message>
<message>
<source>End input</source>
<translation type="unfinished" />
</message>
<message>
<source>End input, for an app that reads to the end</source>
<translation type="unfinished" />
</message>
<message>
<source>Engine</source>
<translation type="unfinished" />
</message>
<message>
<source>Every file is checked before the old one is removed. Your apps go on working.</source>
<translation type="unfinished" />
</message>
<message>
<source>Explain a log</source>
<translation type="unfinished" />
</message>
<message>
<source>Exported or downloaded files ({patterns})</source>
<translation type="unfinished" />
</message>
<message>
<source>Extra for a new shape</source>
<translation type="unfinished" />
</message>
<message>
<source>Failed</source>
<translation type="unfinished" />
</message>
<message>
<source>Files of two versions are in each other's way</source>
<translation type="unfinished" />
</message>
<message>
<source>Find its support for this hardware</source>
<translation type="unfinished" />
</message>
<message>
<source>Find it…</source>
<translation type="unfinished" />
</message>
<message>
<source>Find my apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Find the fastest</source>
<translation type="unfinished" />
</message>
<message>
<source>Finish</source>
<translation type="unfinished" />
</message>
<message>
<source>Fix</source>
<translation type="unfinished" />
</message>
<message>
<source>Fix {app}?</source>
<translation type="unfinished" />
</message>
<message>
<source>Fixed apps keep their own {size} on the old drive.</source>
<translation type="unfinished" />
</message>
<message>
<source>Fixing {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>For example: app.py --port 7860</source>
<translation type="unfinished" />
</message>
<message>
<source>For you alone. Your system is as it was.</source>
<translation type="unfinished" />
</message>
<message>
<source>For your own code</source>
<translation type="unfinished" />
</message>
<message>
<source>Forget</source>
<translation type="unfinished" />
</message>
<message>
<source>Forgetting</source>
<translation type="unfinished" />
</message>
<message>
<source>Free some space, or untick an app.</source>
<translation type="unfinished" />
</message>
<message>
<source>Free space</source>
<translation type="unfinished" />
</message>
<message>
<source>GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>GPU support</source>
<translation type="unfinished" />
</message>
<message>
<source>GPU support could not start</source>
<translation type="unfinished" />
</message>
<message>
<source>GPU support is not working</source>
<translation type="unfinished" />
</message>
<message>
<source>Get {what}</source>
<translation type="unfinished" />
</message>
<message>
<source>Getting ready</source>
<translation type="unfinished" />
</message>
<message>
<source>Go back to the list of apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Go to the next button, and press it</source>
<translation type="unfinished" />
</message>
<message>
<source>Going back to the usual folder</source>
<translation type="unfinished" />
</message>
<message>
<source>Graphics card (GPU)</source>
<translation type="unfinished" />
</message>
<message>
<source>Help</source>
<translation type="unfinished" />
</message>
<message>
<source>Here is what we recommend</source>
<translation type="unfinished" />
</message>
<message>
<source>History</source>
<translation type="unfinished" />
</message>
<message>
<source>How do you start {app}?</source>
<translation type="unfinished" />
</message>
<message>
<source>How we know</source>
<translation type="unfinished" />
</message>
<message>
<source>I need someone's help</source>
<translation type="unfinished" />
</message>
<message>
<source>If one is missing, drop its folder on this window.</source>
<translation type="unfinished" />
</message>
<message>
<source>If something is wrong</source>
<translation type="unfinished" />
</message>
<message>
<source>If the app asks something, answer here</source>
<translation type="unfinished" />
</message>
<message>
<source>If your GPU passes its test, we change {apps}. You can undo that.</source>
<translation type="unfinished" />
</message>
<message>
<source>Import</source>
<translation type="unfinished" />
</message>
<message>
<source>Import…</source>
<translation type="unfinished" />
</message>
<message>
<source>In the menu</source>
<translation type="unfinished" />
</message>
<message>
<source>In {folder}:</source>
<translation type="unfinished" />
</message>
<message>
<source>Index and proxy</source>
<translation type="unfinished" />
</message>
<message>
<source>Index and proxy…</source>
<translation type="unfinished" />
</message>
<message>
<source>Install</source>
<translation type="unfinished" />
</message>
<message>
<source>Installed in</source>
<translation type="unfinished" />
</message>
<message>
<source>Installs into</source>
<translation type="unfinished" />
</message>
<message>
<source>It asked for the GPU, and could not have it.</source>
<translation type="unfinished" />
</message>
<message>
<source>It asks for the CPU ahead of the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It borrows {libraries}, which you have already.</source>
<translation type="unfinished" />
</message>
<message>
<source>It can run on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>It can run on your {kind}</source>
<translation type="unfinished" />
</message>
<message>
<source>It can run on your {kind} {only}</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be found.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be moved from here, because of how it was made or installed. Details says more.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be moved to the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be moved to the GPU yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be moved: no GPU support suits both this app and this computer.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot be tested without starting it.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot find a file that it needs.</source>
<translation type="unfinished" />
</message>
<message>
<source>It cannot work on this computer as it is now.</source>
<translation type="unfinished" />
</message>
<message>
<source>It could not be told whether {app} used the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>It did not pass its test.</source>
<translation type="unfinished" />
</message>
<message>
<source>It did not pass its test. Models run on {pack} for now, which did.</source>
<translation type="unfinished" />
</message>
<message>
<source>It does not ask for the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It downloads {size}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It failed its test on the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>It failed its test on the GPU, so it was left as it was.</source>
<translation type="unfinished" />
</message>
<message>
<source>It goes to {folder}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It has been found.</source>
<translation type="unfinished" />
</message>
<message>
<source>It has ended.</source>
<translation type="unfinished" />
</message>
<message>
<source>It has no GPU support, or never asked for the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It has no GPU support.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is for Python apps that you start from this window, when they load this very model.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is forgotten, and set-up downloads it again. Apps that were fixed go on working.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is installed for you alone, and changes no driver.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is no longer at this place.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is not marked as a program. That often happens to files that came in a zip file.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is not where it was. Point at its new place, or forget it.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is now kept in the new place.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is put back as it was.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is still slow</source>
<translation type="unfinished" />
</message>
<message>
<source>It is the one that your apps need.</source>
<translation type="unfinished" />
</message>
<message>
<source>It is there already.</source>
<translation type="unfinished" />
</message>
<message>
<source>It keeps running if you close this window.</source>
<translation type="unfinished" />
</message>
<message>
<source>It lets models run on your {device}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It may still be running.</source>
<translation type="unfinished" />
</message>
<message>
<source>It needs a download first. You see its size before it starts, and then we test that it works.</source>
<translation type="unfinished" />
</message>
<message>
<source>It needs no change, and will only be tested.</source>
<translation type="unfinished" />
</message>
<message>
<source>It needs other changes than those that you agreed to.</source>
<translation type="unfinished" />
</message>
<message>
<source>It never asked for the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It passed a test on the GPU. The app itself has not been seen there yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>It passed a test there {when}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It passed a test there, but something in the app may keep it on the CPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It passed its test, but there has been a problem.</source>
<translation type="unfinished" />
</message>
<message>
<source>It passed the test. Start it to see whether it does.</source>
<translation type="unfinished" />
</message>
<message>
<source>It ran there {when}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It reached no real GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It stays as it is.</source>
<translation type="unfinished" />
</message>
<message>
<source>It still works on the CPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>It takes a further download of {size}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It takes about {size} on disk.</source>
<translation type="unfinished" />
</message>
<message>
<source>It takes {size} there, and {free} is free.</source>
<translation type="unfinished" />
</message>
<message>
<source>It tried the GPU, and could not use it.</source>
<translation type="unfinished" />
</message>
<message>
<source>It was installed without GPU support.</source>
<translation type="unfinished" />
</message>
<message>
<source>It was made for another kind of computer.</source>
<translation type="unfinished" />
</message>
<message>
<source>It was not changed.</source>
<translation type="unfinished" />
</message>
<message>
<source>It will start in that way the next time.</source>
<translation type="unfinished" />
</message>
<message>
<source>It works, without the GPU's speed. The line after that says why.</source>
<translation type="unfinished" />
</message>
<message>
<source>It works. Downloads come from {server}, through {proxy}.</source>
<translation type="unfinished" />
</message>
<message>
<source>It works. Downloads come from {server}, with no proxy.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its address is {address}</source>
<translation type="unfinished" />
</message>
<message>
<source>Its download was not finished, and will carry on from where it stopped.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its folder is there, but the app is not in it.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its installed parts do not fit together.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its memory</source>
<translation type="unfinished" />
</message>
<message>
<source>Its output</source>
<translation type="unfinished" />
</message>
<message>
<source>Its output may say why.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its settings choose the CPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Its state</source>
<translation type="unfinished" />
</message>
<message>
<source>Jetson</source>
<translation type="unfinished" />
</message>
<message>
<source>Keep going</source>
<translation type="unfinished" />
</message>
<message>
<source>Keys</source>
<translation type="unfinished" />
</message>
<message>
<source>Last run</source>
<translation type="unfinished" />
</message>
<message>
<source>Leave it</source>
<translation type="unfinished" />
</message>
<message>
<source>Leave it empty to use this computer's own proxy, if it has one.</source>
<translation type="unfinished" />
</message>
<message>
<source>Lines to copy</source>
<translation type="unfinished" />
</message>
<message>
<source>Load a small test model</source>
<translation type="unfinished" />
</message>
<message>
<source>Load of your {gpu}</source>
<translation type="unfinished" />
</message>
<message>
<source>Load the libraries</source>
<translation type="unfinished" />
</message>
<message>
<source>Loaded for the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Look again</source>
<translation type="unfinished" />
</message>
<message>
<source>Look at the computer and the apps again</source>
<translation type="unfinished" />
</message>
<message>
<source>Look for a GPU setting in the app itself.</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking at this computer</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking at what you chose…</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking at your computer</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking at your computer…</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking for the fastest way to run it</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking for the folder</source>
<translation type="unfinished" />
</message>
<message>
<source>Looking for your apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Make room or choose another drive, then look again.</source>
<translation type="unfinished" />
</message>
<message>
<source>Making the change…</source>
<translation type="unfinished" />
</message>
<message>
<source>Many AI apps are slow because they run on the CPU. This program gets them onto your GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Model</source>
<translation type="unfinished" />
</message>
<message>
<source>Models can still run on the processor (CPU), only more slowly.</source>
<translation type="unfinished" />
</message>
<message>
<source>Models cannot run on this computer yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Models cannot run on your {device}</source>
<translation type="unfinished" />
</message>
<message>
<source>Models run on the CPU for now, which did pass.</source>
<translation type="unfinished" />
</message>
<message>
<source>Models run on the processor. That is slower, and works on every computer.</source>
<translation type="unfinished" />
</message>
<message>
<source>More about {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>More has to be downloaded</source>
<translation type="unfinished" />
</message>
<message>
<source>Move</source>
<translation type="unfinished" />
</message>
<message>
<source>Move GPU support?</source>
<translation type="unfinished" />
</message>
<message>
<source>Move back</source>
<translation type="unfinished" />
</message>
<message>
<source>Move back to the usual folder</source>
<translation type="unfinished" />
</message>
<message>
<source>Move to GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Move to another folder or drive</source>
<translation type="unfinished" />
</message>
<message>
<source>Move {app} to the GPU?</source>
<translation type="unfinished" />
</message>
<message>
<source>Moved or deleted</source>
<translation type="unfinished" />
</message>
<message>
<source>Move…</source>
<translation type="unfinished" />
</message>
<message>
<source>Moving GPU support</source>
<translation type="unfinished" />
</message>
<message>
<source>Moving to the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Moving {app} to the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Moving {app} to your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>My GPU fails its test</source>
<translation type="unfinished" />
</message>
<message>
<source>My app is not listed</source>
<translation type="unfinished" />
</message>
<message>
<source>My apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Neural processor (NPU)</source>
<translation type="unfinished" />
</message>
<message>
<source>Next</source>
<translation type="unfinished" />
</message>
<message>
<source>Next apps</source>
<translation type="unfinished" />
</message>
<message>
<source>No GPU can be chosen while GPU support cannot be read.</source>
<translation type="unfinished" />
</message>
<message>
<source>No GPU has been seen at work yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>No GPU was found</source>
<translation type="unfinished" />
</message>
<message>
<source>No GPU was found in this computer.</source>
<translation type="unfinished" />
</message>
<message>
<source>No GPU was found.</source>
<translation type="unfinished" />
</message>
<message>
<source>No app has that in its name or folder.</source>
<translation type="unfinished" />
</message>
<message>
<source>No app is changed.</source>
<translation type="unfinished" />
</message>
<message>
<source>No driver changes that. They can still run on the processor (CPU).</source>
<translation type="unfinished" />
</message>
<message>
<source>No model can run without it, not even on the CPU. Install it, then look again.</source>
<translation type="unfinished" />
</message>
<message>
<source>No model has run yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>No model was seen to run, so it is not known if it uses the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>No new app was found.</source>
<translation type="unfinished" />
</message>
<message>
<source>No real GPU was reached</source>
<translation type="unfinished" />
</message>
<message>
<source>No runs</source>
<translation type="unfinished" />
</message>
<message>
<source>No, thanks</source>
<translation type="unfinished" />
</message>
<message>
<source>None found</source>
<translation type="unfinished" />
</message>
<message>
<source>Not for this computer</source>
<translation type="unfinished" />
</message>
<message>
<source>Not installed</source>
<translation type="unfinished" />
</message>
<message>
<source>Not known</source>
<translation type="unfinished" />
</message>
<message>
<source>Not known until its driver works</source>
<translation type="unfinished" />
</message>
<message>
<source>Not known yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Not listed? Drop it here, or:</source>
<translation type="unfinished" />
</message>
<message>
<source>Not seen</source>
<translation type="unfinished" />
</message>
<message>
<source>Note</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing in its files is broken</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing is changed yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing is downloaded.</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing is known of it</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing is set up yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing is wrong with its files, and it has not been started here.</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing that worked before was changed.</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing to download</source>
<translation type="unfinished" />
</message>
<message>
<source>Nothing was changed.</source>
<translation type="unfinished" />
</message>
<message>
<source>Now your {device}.</source>
<translation type="unfinished" />
</message>
<message>
<source>On the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>On the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>On the desktop</source>
<translation type="unfinished" />
</message>
<message>
<source>On the drive {name}</source>
<translation type="unfinished" />
</message>
<message>
<source>On the system's drive</source>
<translation type="unfinished" />
</message>
<message>
<source>Once the fault below is put right, forget the app and add it again, to have another try.</source>
<translation type="unfinished" />
</message>
<message>
<source>One app is changed at a time. Wait for that one, or cancel it.</source>
<translation type="unfinished" />
</message>
<message>
<source>One new app was found.</source>
<translation type="unfinished" />
</message>
<message>
<source>One problem was found</source>
<translation type="unfinished" />
</message>
<message>
<source>One that does not use {provider} gets the best that it can run, so move it to the GPU first.</source>
<translation type="unfinished" />
</message>
<message>
<source>One that was on the CPU stays there until you move it, now or later.</source>
<translation type="unfinished" />
</message>
<message>
<source>One without {provider} gets the best that it can run.</source>
<translation type="unfinished" />
</message>
<message>
<source>Only apps can be given several at a time, so not all of these were taken.</source>
<translation type="unfinished" />
</message>
<message>
<source>Open a page</source>
<translation type="unfinished" />
</message>
<message>
<source>Open in browser</source>
<translation type="unfinished" />
</message>
<message>
<source>Open in browser: {address}</source>
<translation type="unfinished" />
</message>
<message>
<source>Open the set-up wizard</source>
<translation type="unfinished" />
</message>
<message>
<source>Open this page</source>
<translation type="unfinished" />
</message>
<message>
<source>Opens {address} in your browser</source>
<translation type="unfinished" />
</message>
<message>
<source>Other choices ({count})</source>
<translation type="unfinished" />
</message>
<message>
<source>Out of this container's reach</source>
<translation type="unfinished" />
</message>
<message>
<source>Pack</source>
<translation type="unfinished" />
</message>
<message>
<source>Package index</source>
<translation type="unfinished" />
</message>
<message>
<source>Packs</source>
<translation type="unfinished" />
</message>
<message>
<source>Pages</source>
<translation type="unfinished" />
</message>
<message>
<source>Passed</source>
<translation type="unfinished" />
</message>
<message>
<source>Password</source>
<translation type="unfinished" />
</message>
<message>
<source>Press F5 to try again.</source>
<translation type="unfinished" />
</message>
<message>
<source>Previous</source>
<translation type="unfinished" />
</message>
<message>
<source>Previous apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Problem</source>
<translation type="unfinished" />
</message>
<message>
<source>Progress</source>
<translation type="unfinished" />
</message>
<message>
<source>Proxy</source>
<translation type="unfinished" />
</message>
<message>
<source>Put that right as told below. Or go on now, and models will run more slowly.</source>
<translation type="unfinished" />
</message>
<message>
<source>Put this right, then look again.</source>
<translation type="unfinished" />
</message>
<message>
<source>Putting the earlier files back</source>
<translation type="unfinished" />
</message>
<message>
<source>Putting the files in place…</source>
<translation type="unfinished" />
</message>
<message>
<source>Read the {licence}</source>
<translation type="unfinished" />
</message>
<message>
<source>Reading files</source>
<translation type="unfinished" />
</message>
<message>
<source>Reading the files…</source>
<translation type="unfinished" />
</message>
<message>
<source>Reads its files, and runs a test model with its own code</source>
<translation type="unfinished" />
</message>
<message>
<source>Ready, on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Recommended</source>
<translation type="unfinished" />
</message>
<message>
<source>Repair</source>
<translation type="unfinished" />
</message>
<message>
<source>Reset index and proxy</source>
<translation type="unfinished" />
</message>
<message>
<source>Result</source>
<translation type="unfinished" />
</message>
<message>
<source>Resume</source>
<translation type="unfinished" />
</message>
<message>
<source>Retry validation</source>
<translation type="unfinished" />
</message>
<message>
<source>Run the model</source>
<translation type="unfinished" />
</message>
<message>
<source>Running</source>
<translation type="unfinished" />
</message>
<message>
<source>Running a test</source>
<translation type="unfinished" />
</message>
<message>
<source>Runtime</source>
<translation type="unfinished" />
</message>
<message>
<source>Save</source>
<translation type="unfinished" />
</message>
<message>
<source>Save and start</source>
<translation type="unfinished" />
</message>
<message>
<source>Save as shortcut…</source>
<translation type="unfinished" />
</message>
<message>
<source>Saved.</source>
<translation type="unfinished" />
</message>
<message>
<source>Saving</source>
<translation type="unfinished" />
</message>
<message>
<source>Search by name or folder</source>
<translation type="unfinished" />
</message>
<message>
<source>Search your apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Searching for apps… You need not wait.</source>
<translation type="unfinished" />
</message>
<message>
<source>Searching the usual places</source>
<translation type="unfinished" />
</message>
<message>
<source>See below for what does. Set-up can still make models run on the processor (CPU).</source>
<translation type="unfinished" />
</message>
<message>
<source>See the end of its output.</source>
<translation type="unfinished" />
</message>
<message>
<source>See to it, then look again. Or go on now, and models will run more slowly.</source>
<translation type="unfinished" />
</message>
<message>
<source>See what suits this computer</source>
<translation type="unfinished" />
</message>
<message>
<source>See why</source>
<translation type="unfinished" />
</message>
<message>
<source>Seen on the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Send</source>
<translation type="unfinished" />
</message>
<message>
<source>Send them what Copy report gives you. It leaves out your user name, home folder and passwords.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set up</source>
<translation type="unfinished" />
</message>
<message>
<source>Set up {name}</source>
<translation type="unfinished" />
</message>
<message>
<source>Set up…</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up can add support for your {device}.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up can put this right. You see what it would download first.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up cannot start yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up carries on from there.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up did not finish</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up fetches what your GPU needs.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up finds the GPU support that suits it, and tests it.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up has another kind of GPU support to try.</source>
<translation type="unfinished" />
</message>
<message>
<source>Set-up was stopped</source>
<translation type="unfinished" />
</message>
<message>
<source>Settings</source>
<translation type="unfinished" />
</message>
<message>
<source>Show</source>
<translation type="unfinished" />
</message>
<message>
<source>Skip for now</source>
<translation type="unfinished" />
</message>
<message>
<source>Slower, and works on every computer.</source>
<translation type="unfinished" />
</message>
<message>
<source>Some of its work is done by the CPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Something has changed since the last one.</source>
<translation type="unfinished" />
</message>
<message>
<source>Something in the app keeps it off the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>Something that it needs is missing or damaged.</source>
<translation type="unfinished" />
</message>
<message>
<source>Something unexpected went wrong. You can carry on, or try again.</source>
<translation type="unfinished" />
</message>
<message>
<source>Something went wrong that should not have.</source>
<translation type="unfinished" />
</message>
<message>
<source>Start</source>
<translation type="unfinished" />
</message>
<message>
<source>Start ONNX Runtime</source>
<translation type="unfinished" />
</message>
<message>
<source>Start afresh</source>
<translation type="unfinished" />
</message>
<message>
<source>Start afresh…</source>
<translation type="unfinished" />
</message>
<message>
<source>Start again</source>
<translation type="unfinished" />
</message>
<message>
<source>Start in</source>
<translation type="unfinished" />
</message>
<message>
<source>Start it here to see where it runs.</source>
<translation type="unfinished" />
</message>
<message>
<source>Start it here to see where it runs. Many apps have a GPU setting of their own.</source>
<translation type="unfinished" />
</message>
<message>
<source>Start {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Started in</source>
<translation type="unfinished" />
</message>
<message>
<source>Starting</source>
<translation type="unfinished" />
</message>
<message>
<source>Starting {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Step {number} of {count}: {step}</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop and close</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop and close?</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop it to see what can be done about that.</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop moving {app}?</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop the download?</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop using it</source>
<translation type="unfinished" />
</message>
<message>
<source>Stop {app} first. Its files cannot be changed while it runs.</source>
<translation type="unfinished" />
</message>
<message>
<source>Stopping</source>
<translation type="unfinished" />
</message>
<message>
<source>Stopping {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Stopping…</source>
<translation type="unfinished" />
</message>
<message>
<source>Switching packs</source>
<translation type="unfinished" />
</message>
<message>
<source>System</source>
<translation type="unfinished" />
</message>
<message>
<source>Tab, Enter</source>
<translation type="unfinished" />
</message>
<message>
<source>Takes {size} on disk</source>
<translation type="unfinished" />
</message>
<message>
<source>Test</source>
<translation type="unfinished" />
</message>
<message>
<source>Test and use</source>
<translation type="unfinished" />
</message>
<message>
<source>Test the connection</source>
<translation type="unfinished" />
</message>
<message>
<source>Tested</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing again</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing the CPU first…</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing the connection</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Testing…</source>
<translation type="unfinished" />
</message>
<message>
<source>That did not work</source>
<translation type="unfinished" />
</message>
<message>
<source>That drive cannot share files, so it takes more room than now.</source>
<translation type="unfinished" />
</message>
<message>
<source>That fix was made with these steps, which are now taken back:</source>
<translation type="unfinished" />
</message>
<message>
<source>That is what was chosen.</source>
<translation type="unfinished" />
</message>
<message>
<source>That was for this run only. The app is unchanged.</source>
<translation type="unfinished" />
</message>
<message>
<source>The CPU was the best for its model.</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU failed, and the CPU took over.</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU is busy</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU is not in use</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU stopped answering</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU that you chose is not in this computer now.</source>
<translation type="unfinished" />
</message>
<message>
<source>The GPU would not take its model.</source>
<translation type="unfinished" />
</message>
<message>
<source>The Python to set up for</source>
<translation type="unfinished" />
</message>
<message>
<source>The app has printed nothing.</source>
<translation type="unfinished" />
</message>
<message>
<source>The app is tested afterwards, and you can undo the change at any time.</source>
<translation type="unfinished" />
</message>
<message>
<source>The app itself still has to ask for the GPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>The app seems to be waiting for your answer.</source>
<translation type="unfinished" />
</message>
<message>
<source>The app's files go back to how they were before its last fix. It may then run on the CPU again.</source>
<translation type="unfinished" />
</message>
<message>
<source>The app's folder</source>
<translation type="unfinished" />
</message>
<message>
<source>The app's output</source>
<translation type="unfinished" />
</message>
<message>
<source>The best fit for your {device} and its driver.</source>
<translation type="unfinished" />
</message>
<message>
<source>The best one, chosen for me</source>
<translation type="unfinished" />
</message>
<message>
<source>The command</source>
<translation type="unfinished" />
</message>
<message>
<source>The details could not be saved.</source>
<translation type="unfinished" />
</message>
<message>
<source>The details were saved in {path}</source>
<translation type="unfinished" />
</message>
<message>
<source>The disk is too full</source>
<translation type="unfinished" />
</message>
<message>
<source>The download comes under these licences:</source>
<translation type="unfinished" />
</message>
<message>
<source>The download did not finish</source>
<translation type="unfinished" />
</message>
<message>
<source>The download failed</source>
<translation type="unfinished" />
</message>
<message>
<source>The downloaded files are damaged</source>
<translation type="unfinished" />
</message>
<message>
<source>The driver or the GPU has changed, or the last fault may have passed.</source>
<translation type="unfinished" />
</message>
<message>
<source>The file or command, with any arguments</source>
<translation type="unfinished" />
</message>
<message>
<source>The file that could not be read is kept as {path}.</source>
<translation type="unfinished" />
</message>
<message>
<source>The file that starts it</source>
<translation type="unfinished" />
</message>
<message>
<source>The file that starts the app</source>
<translation type="unfinished" />
</message>
<message>
<source>The files of GPU support cannot be used</source>
<translation type="unfinished" />
</message>
<message>
<source>The fix of {app} was undone.</source>
<translation type="unfinished" />
</message>
<message>
<source>The fix was made.</source>
<translation type="unfinished" />
</message>
<message>
<source>The model's numbers do not fit float16</source>
<translation type="unfinished" />
</message>
<message>
<source>The models of {program}</source>
<translation type="unfinished" />
</message>
<message>
<source>The part that runs its models could not be read.</source>
<translation type="unfinished" />
</message>
<message>
<source>The parts of your GPU's driver do not match</source>
<translation type="unfinished" />
</message>
<message>
<source>The plan for {app} has changed</source>
<translation type="unfinished" />
</message>
<message>
<source>The report is on the clipboard, without your user name, home folder or passwords.</source>
<translation type="unfinished" />
</message>
<message>
<source>The search did not reach every folder.</source>
<translation type="unfinished" />
</message>
<message>
<source>The search stopped short, so you may have more apps than these.</source>
<translation type="unfinished" />
</message>
<message>
<source>The shortcut opens this window, and starts {app} in it.</source>
<translation type="unfinished" />
</message>
<message>
<source>The shortcut “{file}” is now on your desktop.</source>
<translation type="unfinished" />
</message>
<message>
<source>The test</source>
<translation type="unfinished" />
</message>
<message>
<source>The test did not pass</source>
<translation type="unfinished" />
</message>
<message>
<source>The test gave wrong answers</source>
<translation type="unfinished" />
</message>
<message>
<source>The test passed, but this model does not run</source>
<translation type="unfinished" />
</message>
<message>
<source>The time for one run. Shorter is better.</source>
<translation type="unfinished" />
</message>
<message>
<source>The usual folder is in use again. Set-up will download what is needed.</source>
<translation type="unfinished" />
</message>
<message>
<source>The whole download</source>
<translation type="unfinished" />
</message>
<message>
<source>The work could not be finished</source>
<translation type="unfinished" />
</message>
<message>
<source>The work did not finish in time</source>
<translation type="unfinished" />
</message>
<message>
<source>The work ended in a crash</source>
<translation type="unfinished" />
</message>
<message>
<source>The {pack} pack, with ONNX Runtime {version}.</source>
<translation type="unfinished" />
</message>
<message>
<source>Then use “{button}”.</source>
<translation type="unfinished" />
</message>
<message>
<source>There is another way to reach your GPU, which may work.</source>
<translation type="unfinished" />
</message>
<message>
<source>There is not enough room</source>
<translation type="unfinished" />
</message>
<message>
<source>There is something more to know of this app: see Details.</source>
<translation type="unfinished" />
</message>
<message>
<source>There was not enough memory</source>
<translation type="unfinished" />
</message>
<message>
<source>These may start it. Pick one, or give your own.</source>
<translation type="unfinished" />
</message>
<message>
<source>They were only read, and no test was run.</source>
<translation type="unfinished" />
</message>
<message>
<source>They will run this model on the CPU.</source>
<translation type="unfinished" />
</message>
<message>
<source>This GPU cannot be used</source>
<translation type="unfinished" />
</message>
<message>
<source>This adds or replaces files in the app's folder, to mend what is wrong with it.</source>
<translation type="unfinished" />
</message>
<message>
<source>This app</source>
<translation type="unfinished" />
</message>
<message>
<source>This app has an index of its own.</source>
<translation type="unfinished" />
</message>
<message>
<source>This changes files in the app's folder, so that it gets the GPU even where it does not ask for it.</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer cannot run models yet</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer could not be examined</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer is not set up yet</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer is set up for the CPU only</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer needs a new test</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer says why. Often the driver is too old: update it, then press Retry validation.</source>
<translation type="unfinished" />
</message>
<message>
<source>This computer's {kind} works</source>
<translation type="unfinished" />
</message>
<message>
<source>This container cannot reach your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>This counts for programs that use ortdoctor's own GPU support. Most apps, fixed ones too, have their own and pick a GPU themselves: look in the app's settings.</source>
<translation type="unfinished" />
</message>
<message>
<source>This is a {product} engine, not an ONNX model</source>
<translation type="unfinished" />
</message>
<message>
<source>This kind of computer is not supported</source>
<translation type="unfinished" />
</message>
<message>
<source>This puts GPU support into the app's folder.</source>
<translation type="unfinished" />
</message>
<message>
<source>This set-up is for the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>This set-up needs another GPU than your {device}</source>
<translation type="unfinished" />
</message>
<message>
<source>This {product} engine has a problem</source>
<translation type="unfinished" />
</message>
<message>
<source>Three steps</source>
<translation type="unfinished" />
</message>
<message>
<source>Tick the apps that should use your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>To do it by hand</source>
<translation type="unfinished" />
</message>
<message>
<source>Too old</source>
<translation type="unfinished" />
</message>
<message>
<source>Try again</source>
<translation type="unfinished" />
</message>
<message>
<source>Try again with {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Try on my GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Undo</source>
<translation type="unfinished" />
</message>
<message>
<source>Undo is in My apps.</source>
<translation type="unfinished" />
</message>
<message>
<source>Undo the fix</source>
<translation type="unfinished" />
</message>
<message>
<source>Undo the fix of {app}?</source>
<translation type="unfinished" />
</message>
<message>
<source>Undoing its fix</source>
<translation type="unfinished" />
</message>
<message>
<source>Undoing the fix of {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Unexpected error</source>
<translation type="unfinished" />
</message>
<message>
<source>Unpacking</source>
<translation type="unfinished" />
</message>
<message>
<source>Unpacking…</source>
<translation type="unfinished" />
</message>
<message>
<source>Until the first result</source>
<translation type="unfinished" />
</message>
<message>
<source>Until then it ran on your {gpu}.</source>
<translation type="unfinished" />
</message>
<message>
<source>Use</source>
<translation type="unfinished" />
</message>
<message>
<source>Use it in your apps</source>
<translation type="unfinished" />
</message>
<message>
<source>Use the best</source>
<translation type="unfinished" />
</message>
<message>
<source>Use {name}</source>
<translation type="unfinished" />
</message>
<message>
<source>Use “{button}”.</source>
<translation type="unfinished" />
</message>
<message>
<source>User name</source>
<translation type="unfinished" />
</message>
<message>
<source>Usually much faster.</source>
<translation type="unfinished" />
</message>
<message>
<source>Verify files</source>
<translation type="unfinished" />
</message>
<message>
<source>Version {number}</source>
<translation type="unfinished" />
</message>
<message>
<source>Wait for what is running, or cancel it.</source>
<translation type="unfinished" />
</message>
<message>
<source>Waiting for another set-up to finish…</source>
<translation type="unfinished" />
</message>
<message>
<source>Waiting for other work to finish</source>
<translation type="unfinished" />
</message>
<message>
<source>Waiting for your answer</source>
<translation type="unfinished" />
</message>
<message>
<source>Warning</source>
<translation type="unfinished" />
</message>
<message>
<source>We can fix this. You see the plan first, and can undo it.</source>
<translation type="unfinished" />
</message>
<message>
<source>We can move it to your GPU. You see the plan first, and can undo it.</source>
<translation type="unfinished" />
</message>
<message>
<source>We can save a repaired copy, and verify it.</source>
<translation type="unfinished" />
</message>
<message>
<source>We change an app only once your GPU has passed its test.</source>
<translation type="unfinished" />
</message>
<message>
<source>We change it, and then test it. If you cancel, it is put back as it was.</source>
<translation type="unfinished" />
</message>
<message>
<source>We check its GPU and driver. Nothing is changed.</source>
<translation type="unfinished" />
</message>
<message>
<source>We found none in the usual places.</source>
<translation type="unfinished" />
</message>
<message>
<source>We found your {device}</source>
<translation type="unfinished" />
</message>
<message>
<source>We have no download that suits your {device}</source>
<translation type="unfinished" />
</message>
<message>
<source>We run a real model and check its answers.</source>
<translation type="unfinished" />
</message>
<message>
<source>We run a real model, and check its answers.</source>
<translation type="unfinished" />
</message>
<message>
<source>What an app's state means</source>
<translation type="unfinished" />
</message>
<message>
<source>What had arrived was kept: {rest} of {size} is left. Next carries on from there.</source>
<translation type="unfinished" />
</message>
<message>
<source>What has arrived is kept, and set-up carries on from there next time.</source>
<translation type="unfinished" />
</message>
<message>
<source>What has been downloaded is kept for next time.</source>
<translation type="unfinished" />
</message>
<message>
<source>What has been downloaded is kept, so you can carry on now or another day.</source>
<translation type="unfinished" />
</message>
<message>
<source>What we found</source>
<translation type="unfinished" />
</message>
<message>
<source>What you can do</source>
<translation type="unfinished" />
</message>
<message>
<source>Where GPU support is kept</source>
<translation type="unfinished" />
</message>
<message>
<source>Where downloads come from. Leave it empty unless you have been given a mirror.</source>
<translation type="unfinished" />
</message>
<message>
<source>Where is {app} now?</source>
<translation type="unfinished" />
</message>
<message>
<source>Where packs are kept</source>
<translation type="unfinished" />
</message>
<message>
<source>Which GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>Why not the others?</source>
<translation type="unfinished" />
</message>
<message>
<source>Why: {reason}.</source>
<translation type="unfinished" />
</message>
<message>
<source>Within one run</source>
<translation type="unfinished" />
</message>
<message>
<source>Work on GPU support is under way. If you close now it is stopped.</source>
<translation type="unfinished" />
</message>
<message>
<source>Working out what your apps need</source>
<translation type="unfinished" />
</message>
<message>
<source>Worth a try</source>
<translation type="unfinished" />
</message>
<message>
<source>Writing the report</source>
<translation type="unfinished" />
</message>
<message>
<source>Writing…</source>
<translation type="unfinished" />
</message>
<message>
<source>You accept:</source>
<translation type="unfinished" />
</message>
<message>
<source>You can undo them.</source>
<translation type="unfinished" />
</message>
<message>
<source>You started it here, and the GPU did its work.</source>
<translation type="unfinished" />
</message>
<message>
<source>You stopped it.</source>
<translation type="unfinished" />
</message>
<message>
<source>You stopped {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU cannot be used yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU did not pass its test.</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU has no working driver</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU is not set up.</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU needs a newer driver</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU needs a working driver</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU's driver is not working</source>
<translation type="unfinished" />
</message>
<message>
<source>Your GPU's driver is too old</source>
<translation type="unfinished" />
</message>
<message>
<source>Your answer to the app</source>
<translation type="unfinished" />
</message>
<message>
<source>Your apps are unchanged</source>
<translation type="unfinished" />
</message>
<message>
<source>Your apps use the best set-up</source>
<translation type="unfinished" />
</message>
<message>
<source>Your computer</source>
<translation type="unfinished" />
</message>
<message>
<source>Your system needs an update first</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {device} is not working yet</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {device} is ready</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {device} passed its test {when}.</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {device} passed its test, and is now in use.</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {device} will not be used.</source>
<translation type="unfinished" />
</message>
<message>
<source>Your {kind} did not pass its test.</source>
<translation type="unfinished" />
</message>
<message>
<source>[{count} lines came too fast to be shown]</source>
<translation type="unfinished" />
</message>
<message>
<source>on {day} at {time}</source>
<translation type="unfinished" />
</message>
<message>
<source>today at {time}</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} for that Python</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} on that GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} on the GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} with its own libraries</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} with more time</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} with the CPU in reserve</source>
<translation type="unfinished" />
</message>
<message>
<source>{action} with {name}</source>
<translation type="unfinished" />
</message>
<message>
<source>{action}: {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>{apps} and {app}</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} can use your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} can use your {gpu}</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} can use your {kind} now. Start it to see that it does.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} cannot run its models</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} cannot use your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} could not be started</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} failed</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} has ended</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is being changed. Start it once that has ended.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is no longer watched</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is not ready for your GPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is not set up yet</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is now in your menu of apps.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is off the list. Its files are as they were.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is ready to try</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is running</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is running on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is running on your {gpu}</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} is unchanged</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} may be waiting for you</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} needs GPU support of its own</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} ran on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} ran on your {gpu}</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} set-up</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} uses the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} was changed, but may not use the GPU yet.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} was left as it was.</source>
<translation type="unfinished" />
</message>
<message>
<source>{app} was not started</source>
<translation type="unfinished" />
</message>
<message>
<source>{cause}.</source>
<translation type="unfinished" />
</message>
<message>
<source>{count} more</source>
<translation type="unfinished" />
</message>
<message>
<source>{count} new apps were found.</source>
<translation type="unfinished" />
</message>
<message>
<source>{count} problems were found</source>
<translation type="unfinished" />
</message>
<message>
<source>{done} of {size}</source>
<translation type="unfinished" />
</message>
<message>
<source>{first} to {last} of {count}</source>
<translation type="unfinished" />
</message>
<message>
<source>{free} free on that drive</source>
<translation type="unfinished" />
</message>
<message>
<source>{headline}.</source>
<translation type="unfinished" />
</message>
<message>
<source>{pack} did not work here</source>
<translation type="unfinished" />
</message>
<message>
<source>{pack} is not working</source>
<translation type="unfinished" />
</message>
<message>
<source>{pack}, with ONNX Runtime {version}</source>
<translation type="unfinished" />
</message>
<message>
<source>{percent}%</source>
<translation type="unfinished" />
</message>
<message>
<source>{purpose}, use “{button}”.</source>
<translation type="unfinished" />
</message>
<message>
<source>{rest} left to download, of {size}</source>
<translation type="unfinished" />
</message>
<message>
<source>{runs} runs, {time} each</source>
<translation type="unfinished" />
</message>
<message>
<source>{script} keeps it on the CPU</source>
<translation type="unfinished" />
</message>
<message>
<source>{size} download</source>
<translation type="unfinished" />
</message>
<message>
<source>{size} of memory</source>
<translation type="unfinished" />
</message>
<message>
<source>{size}, checked</source>
<translation type="unfinished" />
</message>
<message>
<source>{size}, unpacking</source>
<translation type="unfinished" />
</message>
<message>
<source>{size}, waiting</source>
<translation type="unfinished" />
</message>
<message>
<source>{size}/s</source>
<translation type="unfinished" />
</message>
<message>
<source>{system}, 64-bit</source>
<translation type="unfinished" />
</message>
<message>
<source>{system}, 64-bit, in a container</source>
<translation type="unfinished" />
</message>
<message>
<source>{system}, 64-bit, under WSL</source>
<translation type="unfinished" />
</message>
<message>
<source>{time} left</source>
<translation type="unfinished" />
</message>
<message>
<source>{used} in use</source>
<translation type="unfinished" />
</message>
<message>
<source>{used} of {whole} GB</source>
<translation type="unfinished" />
</message>
<message>
<source>{what}: password</source>
<translation type="unfinished" />
</message>
<message>
<source>{what}: user name</source>
<translation type="unfinished" />
</message>
<message>
<source>← My apps</source>
<translation type="unfinished" />
</message>
</context>
</TS>
